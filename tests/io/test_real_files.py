"""Files that the formats' own projects published, against facts worked out without crossbiome."""

import numpy as np
import pytest

import crossbiome
from crossbiome.data.matching import match_taxonomies
from crossbiome.errors import InputError
from crossbiome.io.load import load_any, load_dataset
from crossbiome.options.studies import ReadOptions

# file, samples, features, units, total of the features, total unclassified
TABLES = [
    ("metaphlan/SRS011132.profile", 1, 6, "percent", 90.15544, 0),
    ("metaphlan/mpa2_merged.tsv", 2, 1, "percent", 3, 0),
    ("metaphlan/SRS014459-Stool_profile.tsv", 1, 3, "percent", 100, 0),
    ("metaphlan/mpa3_merged_abundance_table.txt", 6, 16, "percent", 600, 0),
    ("metaphlan/mpa3_all_unknown_profile.txt", 1, 0, "percent", 0, 100),
    ("metaphlan/SRS014470-Tongue_dorsum_profile.txt", 1, 2, "percent", 100, 0),
    ("metaphlan/mpa4_merged_abundance_table.txt", 6, 12, "percent", 500, 100),
    ("metaphlan/demo_metaphlan_bugs_list.tsv", 1, 4, "percent", 99.99999, 0),
    ("metaphlan/SRR5983472_metaphlan.txt.gtdb", 1, 109, "percent", 99.99996, 0),
    ("humann/demo_pathabundance.tsv", 1, 27, "amounts", 45.521944, 813.366276),
    ("humann/humann_output.tsv", 3, 3, "amounts", 848, 687),
    ("humann/joined_genefamilies.tsv", 2, 559, "amounts", 16254.928, 36857),
    ("motus/ERR878216_both_counts.profile", 1, 7726, "counts", 10, 1),
    ("motus/ERR878216_single_merge_1_2.profile", 2, 7726, "fractions", 1.728777, 0.2712227),
    ("kraken/2611_se-ERR5766174-db1.kraken2.report.txt", 1, 2, "counts", 119, 787758),
    ("kraken/2612_pe-ERR5766176-db2.kraken2.report.txt.gz", 1, 2, "counts", 168, 627680),
    ("kraken/metagenome-with-minimizers.kreport.txt", 1, 2, "counts", 46, 54),
    ("kraken/SRR27145089.kraken2.report.txt", 1, 40, "counts", 54418, 0),
    ("kraken/sample_output_bracken.mpa", 1, 403, "counts", 26241219, 0),
    ("bracken/sample_output_species_abundance.txt", 1, 175, "counts", 26240381, 0),
    ("bracken/2612_pe-ERR5766176-db1_S.tsv", 1, 2, "counts", 173, 0),
    ("bracken/bracken_report.txt", 1, 196, "counts", 1188336, 0),
    ("centrifuge/AD_pe-db1.centrifuge.txt", 1, 88, "counts", 97, 0),
    ("centrifuge/POV_GF.Spr.C.9m_reads.fa.tsv", 1, 1316, "counts", 6140, 0),
    ("biom/rich_sparse_otu_table.biom", 6, 5, "counts", 27, 0),
    ("biom/min_dense_otu_table.biom", 6, 5, "counts", 27, 0),
    ("biom/Aggregated_humanization2.biom", 27, 151, "counts", 485932, 0),
    ("biom/rich_sparse_otu_table_hdf5.biom", 6, 5, "counts", 27, 0),
    ("biom/otu_tax_table.txt", 12, 99, "counts", 170226, 0),
    ("biom/GP_otu_table_rand_short.txt.gz", 28, 500, "counts", 1397640, 0),
    ("biom/moving-pics-table.tsv", 8, 181, "counts", 60367, 0),
    ("qiime2/table.qza", 34, 770, "counts", 153884, 0),
    ("qiime2/chardonnay.table.qza", 82, 281, "counts", 223996, 0),
    ("dada2/seqtab_nochim.csv", 3, 17, "counts", 1656, 0),
    ("dada2/dada2_seqtab.rds", 20, 232, "counts", 124225, 0),
    ("mothur/mothur_example.shared", 100, 100, "counts", 48953, 0),
    ("mothur/esophagus.fn.shared.gz", 3, 593, "counts", 677, 0),
    ("r-export/abundance_total_ex.tsv", 100, 101, "counts", 6474154, 0),
    ("r-export/peerj32_microbes.csv", 44, 130, "unbounded", 1522343.635221, 0),
    ("plain/genera.counts.tsv", 75, 81, "counts", 2053729 - 1973, 1973),
    ("xlsx/CARBOM data.xlsx", 55, 287, "counts", 2944506, 0),
    ("h5ad/adata.h5ad", 30, 20, "counts", 302, 0),
]


@pytest.mark.parametrize(("file", "samples", "features", "units", "total", "rest"), TABLES)
def test_shape_units_and_totals(shared, file, samples, features, units, total, rest):
    dataset = load_dataset(shared(f"formats/{file}"), exclude="none")
    assert (*dataset.values.shape, dataset.units) == (samples, features, units)
    assert dataset.values.sum() == pytest.approx(total, rel=1e-6)
    assert np.sum(0 if dataset.unclassified is None else dataset.unclassified) == pytest.approx(
        rest
    )


@pytest.mark.parametrize(
    ("file", "sample", "feature", "value"),
    [
        (
            "metaphlan/mpa3_merged_abundance_table.txt",
            "SRS014494-Posterior_fornix_profile",
            "s__Lactobacillus_crispatus",
            80.56118,
        ),
        ("metaphlan/demo_metaphlan_bugs_list.tsv", "demo", "s__Corynebacterium_SGB2091", 52.85687),
        ("kraken/SRR27145089.kraken2.report.txt", "SRR27145089", "Klebsiella pneumoniae", 54036),
        ("biom/rich_sparse_otu_table_hdf5.biom", "Sample1", "GG_OTU_2", 5),
        ("biom/GP_otu_table_rand_short.txt.gz", "SLEpi20M", "329744", 323914),
        ("qiime2/chardonnay.table.qza", "v4.3.584", "106985", 4467),
        ("mothur/esophagus.fn.shared.gz", "D", "Otu430", 30),
        ("r-export/abundance_total_ex.tsv", "Sample59", "Feature94", 495966),
        ("r-export/peerj32_microbes.csv", "sample-37", "Bacteroides vulgatus et rel.", 9797.447555),
        ("plain/genera.counts.tsv", "36", "g__Enterococcus", 112668),
        ("xlsx/CARBOM data.xlsx", "X3n", "Otu001", 90380),
    ],
)
def test_a_cell_keeps_its_sample_and_feature(shared, file, sample, feature, value):
    row = load_dataset(shared(f"formats/{file}")).table.loc[sample]
    assert row[row.index.str.endswith(feature)].item() == pytest.approx(value)


@pytest.mark.parametrize(
    ("file", "rows"),
    [
        ("kraken/sample_output_bracken.mpa", {"phylum": 19, "order": 81, "genus": 230}),
        ("metaphlan/mpa4_merged_abundance_table.txt", {"phylum": 4, "genus": 8, "sgb": 13}),
        ("metaphlan/SRR5983472_metaphlan.txt.gtdb", {"domain": 1, "family": 25, "genus": 62}),
    ],
)
def test_each_level_of_a_stack(shared, file, rows):
    path = shared(f"formats/{file}")
    assert {level: len(load_dataset(path, level=level).features) for level in rows} == rows


@pytest.mark.parametrize(
    ("table", "metadata", "column", "counts"),
    [
        ("qiime2/table.qza", "qiime2/sample-metadata.tsv", "body-site", [8, 8, 9, 9]),
        ("qiime2/chardonnay.table.qza", "qiime2/chardonnay.map.txt", "Vineyard", [3] * 7),
        (
            "r-export/abundance_total_ex.tsv",
            "r-export/metadata_total_ex.tsv",
            "Metadata_1",
            [50, 50],
        ),
        ("xlsx/CARBOM data.xlsx", None, "fraction", [27, 28]),
        ("xlsx/CARBOM data.xlsx", "xlsx/CARBOM data.xlsx", "fraction", [27, 28]),
        ("lefse/lefse_input.txt", None, "oxygen_availability", [10, 15, 30]),
        ("r-export/AsnicarF_2017_sample.tsv", None, "body_site", [8, 16]),
    ],
)
def test_metadata(shared, table, metadata, column, counts):
    sheet = metadata and shared(f"formats/{metadata}")
    dataset = load_any(shared(f"formats/{table}"), sheet, ReadOptions())
    assert sorted(dataset.metadata[column].value_counts()) == counts


def test_lefse_uses_rows_without_children(shared):
    dataset = load_dataset(shared("formats/lefse/lefse_input.txt"))
    assert (len(dataset.features), dataset.metadata["subject_id"].nunique()) == (742, 10)


def test_mothur_label(shared):
    dataset = load_dataset(shared("formats/mothur/esophagus.fn.shared.gz"), sheet="0.03")
    assert (len(dataset.features), dataset.values.sum()) == (87, 677)


@pytest.mark.parametrize(
    ("table", "taxonomy"),
    [
        ("formats/qiime2/table.qza", "formats/qiime2/taxonomy.qza"),
        ("formats/mothur/mothur_example.shared", "formats/mothur/mothur_example.cons.taxonomy"),
        ("data/crc-motus/abundance.tsv.gz", "data/crc-motus/taxonomy.tsv"),
        ("data/bmi-t2d/abundance.tsv.gz", "data/bmi-t2d/taxonomy.tsv"),
    ],
)
def test_a_taxonomy_file_gives_genera_and_loses_nothing(shared, table, taxonomy):
    genera = load_dataset(shared(table), taxonomy=shared(taxonomy), level="genus")
    assert "Bacteroides" in set(genera.taxonomy["label"])
    rest = 0 if genera.unclassified is None else genera.unclassified.sum()
    assert genera.values.sum() + rest == pytest.approx(load_dataset(shared(table)).values.sum())


def test_a_sample_sheet_is_not_taken_for_the_table(shared):
    with pytest.raises(InputError, match="sample sheet"):
        load_dataset(shared("formats/qiime2/sample-metadata.tsv"))


@pytest.mark.parametrize(
    ("file", "units"),
    [
        ("crc/abundance", "percent"),
        ("crc-16s/abundance", "counts"),
        ("tb/expression", "unbounded"),
        ("crc-pathways/abundance", "amounts"),
        ("multi-disease/CDI/abundance", "fractions"),
        ("crc-virome-hannigan/bacteria_abundance", "amounts"),
        ("ovarian/expression", "unbounded"),
    ],
)
def test_units_of_real_cohorts(shared, file, units):
    assert load_dataset(shared(f"data/{file}.tsv.gz")).units == units


def test_two_metaphlan_versions_of_the_same_samples_agree(shared):
    """Once features are matched, a MetaPhlAn 2 profile is nearest to its own MetaPhlAn 3 one."""
    new = load_dataset(shared("data/crc/abundance.tsv.gz"))
    old = load_dataset(
        shared("data/bmi-t2d/abundance.tsv.gz"), taxonomy=shared("data/bmi-t2d/taxonomy.tsv")
    )
    found = match_taxonomies(new.taxonomy, old.taxonomy)
    profiles = old.table.rename(index=lambda sample: sample.partition(".")[2])
    both = profiles.index.intersection(new.samples)
    ours = profiles.loc[both].to_numpy()[:, found >= 0]
    theirs = new.table.loc[both].to_numpy()[:, found[found >= 0]]
    assert len(both) > 100
    assert ours.sum() > 80 * len(both)
    nearest = abs(ours[:, None] - theirs[None]).sum(axis=2).argmin(axis=1)
    assert (nearest == np.arange(len(both))).mean() > 0.95


def test_a_model_scores_the_same_samples_alike_under_another_metaphlan(shared):
    new, old = (
        [shared(f"data/{name}/{file}") for file in ("abundance.tsv.gz", "metadata.tsv")]
        for name in ("crc", "bmi-t2d")
    )
    model = crossbiome.train(
        *new,
        outcome="diagnosis",
        case="CRC",
        control="control",
        where="study!=ZellerG_2014",
        model="forest:100",
        threads=1,
    )
    ours = crossbiome.predict(model, *new).set_index("sample_id")["score"]
    theirs = crossbiome.predict(model, *old, where="study=Zeller_fecal_colorectal_cancer")
    ids = theirs["sample_id"].str.partition(".")[2]
    assert np.corrcoef(ours[ids], theirs["score"])[0, 1] > 0.85
