"""Tables of Kaiju, Emu, CoverM, sylph, taxpasta, mOTUs 4 and HUMAnN 4, and headed reports."""

import pandas as pd
import pytest

from crossbiome.data.lineage import lineage_text, main_ranks
from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset

KAIJU = "file percent reads taxon_id taxon_name"
BLAUTIA = "Bacteria;Bacillota;Clostridia;Lachnospirales;Lachnospiraceae;Blautia"
EMU = "tax_id abundance species genus family order class phylum clade superkingdom subspecies"
OBEUM = "Blautia~obeum Blautia Lachnospiraceae Lachnospirales Clostridia Bacillota"
COLI = "Escherichia~coli Escherichia Enterobacteriaceae Enterobacterales Gamma Pseudomonadota"


def rows(dataset):
    return dataset.table.to_dict("index")


def sheet(*ids):
    return pd.DataFrame({"sample": ids, "group": "x"})


@pytest.mark.parametrize(
    ("path", "features", "units"),
    [
        ("kaiju-leftover-rows-are-taxa/kaiju.tsv", "Bacteroides", "counts"),
        ("kaiju-leftover-rows-are-taxa/kaiju_with_folder.tsv", "Bacteroides", "counts"),
        ("emu-tables/profiles", "Bacteroides fragilis", "counts"),
        ("coverm-headings/one_method.tsv", "bin.1", "percent"),
        ("coverm-headings/two_methods.tsv", "bin.1", "percent"),
        ("sylph-read-file-names/profile.tsv", "GCA_900000000.1", "percent"),
        ("sylph-read-file-names/merged.tsv", "Bacteroides fragilis", "percent"),
        ("taxpasta-ranks/merged.tsv", "Bacteroides fragilis", "counts"),
        ("taxpasta-ranks/without_taxid_0.tsv", "Bacteroides fragilis", "counts"),
        ("host-reads-unremarked/reports", "Bacteroides fragilis", "counts"),
    ],
)
def test_one_community_reads_alike_from_every_profiler(shared, path, features, units):
    table = shared(f"cases/{path}")
    dataset = load_dataset(table, table.parent / "samples.tsv")
    assert dataset.samples.tolist() == [f"M{number}" for number in range(1, 9)]
    assert (len(dataset.features), dataset.units) == (6, units)
    column = dataset.taxonomy["label"].tolist().index(features)
    assert dataset.relative()[1, column] == pytest.approx(0.0346, abs=1e-4)


@pytest.mark.parametrize(
    "path",
    [
        f"cellular~organisms;{BLAUTIA.replace(';', ';Terrabacteria~group;', 1)};",
        f"cellular~organisms;{BLAUTIA.replace(';', ';Bacillati;', 1)};",
        f"{BLAUTIA};NA;",
        f"{BLAUTIA.replace('Bacteria', 'NA')};",
    ],
)
def test_kaiju_paths_give_lineages(write, path):
    table = write(
        "k.tsv",
        KAIJU,
        f"a/kaiju.out 50 50 572511 {path}",
        "a/kaiju.out 10 10 10239 Viruses",
        "a/kaiju.out 20 20 NA cannot~be~assigned~to~a~(non-viral)~genus",
        "a/kaiju.out 5 5 NA belong~to~a~(non-viral)~genus~having~less~than~9~reads",
        "a/kaiju.out 15 15 NA unclassified",
        f"b/kaiju.out 100 7 572511 {path}",
    )
    dataset = load_dataset(table)
    assert rows(dataset) == {"a": {"Blautia": 50}, "b": {"Blautia": 7}}
    assert dataset.unclassified.tolist() == [50, 0]
    assert load_dataset(table, level="phylum").taxonomy["label"].tolist() == ["Bacillota"]


@pytest.mark.parametrize(
    ("path", "lineage"),
    [
        (
            "cellular organisms;Bacteria;FCB group;Bacteroidetes/Chlorobi group;Bacteroidetes;"
            "Bacteroidia;Bacteroidales;Rikenellaceae;Alistipes;unclassified Alistipes;"
            "Alistipes sp. 5",
            "k__Bacteria|p__Bacteroidetes|c__Bacteroidia|o__Bacteroidales|f__Rikenellaceae"
            "|g__Alistipes|s__Alistipes sp. 5",
        ),
        (
            "Bacteria;Bacillota;Clostridia;Eubacteriales;Eubacteriales incertae sedis;Evtepia;"
            "Evtepia gabavorous",
            "k__Bacteria|p__Bacillota|c__Clostridia|o__Eubacteriales|g__Evtepia"
            "|s__Evtepia gabavorous",
        ),
        (
            "cellular organisms;Eukaryota;Opisthokonta;Fungi;Dikarya;Ascomycota;saccharomyceta;"
            "Saccharomycotina;Saccharomycetes;Saccharomycetales;Saccharomycetaceae;Saccharomyces;"
            "Saccharomyces cerevisiae",
            "k__Eukaryota|p__Ascomycota|c__Saccharomycetes|o__Saccharomycetales"
            "|f__Saccharomycetaceae|g__Saccharomyces|s__Saccharomyces cerevisiae",
        ),
    ],
)
def test_main_ranks_are_found_among_all_ancestors(path, lineage):
    assert lineage_text(main_ranks(path, 6, {})) == lineage


def test_emu_folder_skips_what_emu_made_from_its_profiles(write, tmp_path):
    for name in ("a.fastq_rel-abundance", "a.fastq_rel-abundance-threshold-0.01"):
        write(
            f"emu/{name}.tsv",
            EMU,
            f"40520 0.75 {OBEUM}  Bacteria ",
            f"562 0.25 {COLI}  Bacteria ",
            "unmapped 0.0" + " " * 9,
            "mapped_unclassified 0.0" + " " * 9,
        )
    write("emu/b_rel-abundance.tsv", EMU, f"562 1.0 {COLI}  Bacteria ", "unassigned 0" + " " * 9)
    write("emu/emu-combined-species.tsv", "species a b", "Blautia~obeum 0.75 ")
    dataset = load_dataset(tmp_path / "emu")
    assert rows(dataset) == {
        "a": {"Blautia obeum": 0.75, "Escherichia coli": 0.25},
        "b": {"Blautia obeum": 0, "Escherichia coli": 1},
    }
    assert dataset.taxonomy["taxid"].tolist() == ["40520", "562"]


def test_emu_profile_with_lineages(write):
    table = write(
        "a_rel-abundance.tsv",
        "tax_id abundance lineage estimated~counts",
        f"7 1.0 {BLAUTIA}; 950.5",
        "unmapped 0.0  9",
    )
    dataset = load_dataset(table)
    assert rows(dataset) == {"a": {"Blautia": 950.5}}
    assert dataset.unclassified.tolist() == [9]
    assert rows(load_dataset(table, sheet="abundance")) == {"a": {"Blautia": 1}}


def test_emu_combined_table(write):
    table = write(
        "all.tsv",
        "species genus family order class phylum superkingdom a b",
        f"{OBEUM} Bacteria 300.5 ",
        f"{COLI} Bacteria 200.5 900.5",
        " " * 7 + "5 7",
    )
    dataset = load_dataset(table)
    assert rows(dataset)["b"] == {"Blautia obeum": 0, "Escherichia coli": 900.5}
    assert (dataset.units, dataset.unclassified.tolist()) == ("counts", [5, 7])


def test_emu_split_tables(write):
    table = write(
        "split.tsv", "species a b", "Blautia~obeum 300.5 ", "Escherichia~coli 200.5 900", " 5 7"
    )
    taxonomy = write(
        "taxonomy.tsv",
        "species genus family order class phylum superkingdom",
        f"{OBEUM} Bacteria",
        f"{COLI} Bacteria",
    )
    dataset = load_dataset(table, taxonomy=taxonomy, level="genus")
    assert dataset.taxonomy["label"].tolist() == ["Blautia", "Escherichia"]
    assert dataset.values.tolist() == [[300.5, 200.5], [0, 900]]
    assert dataset.unclassified.tolist() == [5, 7]


def test_coverm_methods_are_not_samples(write):
    methods = ("Mean", "Trimmed~Mean", "Read~Count")
    files = ("ref.fna/a_S1_L001_R1_001.fq.gz", "ref.fna/b.sorted.bam")
    header = " ".join(f"{file}~{method}" for file in files for method in methods)
    table = write("c.tsv", f"Contig {header}", "k1 1.5 1.4 30 2.5 2.4 50", "k2 0 0 0 9.5 9.4 190")
    dataset = load_dataset(table, sheet("a", "b"))
    assert rows(dataset) == {"a": {"k1": 30, "k2": 0}, "b": {"k1": 50, "k2": 190}}
    assert "--sheet" in dataset.notes[0].text
    assert load_dataset(table, sheet="mean").values.tolist() == [[1.5, 0], [2.5, 9.5]]


def test_coverm_sparse_output(write):
    table = write(
        "c.tsv",
        "Sample Genome Mean Relative~Abundance~(%)",
        "a unmapped NA 60",
        "a bin.1 3 30",
        "a bin.2 1 10",
        "b unmapped NA 50",
        "b bin.2 2 50",
    )
    assert load_dataset(table).relative().tolist() == [pytest.approx([0.75, 0.25]), [0, 1]]


def test_sylph_tax_profiles_are_named_after_their_reads(write, tmp_path):
    for sample, share in (("a", 60), ("b", 20)):
        write(
            f"s/{sample}_R1.fq.gz.sylphmpa",
            f"#SampleID /reads/{sample}_R1.fq.gz Taxonomies_used:['GTDB_r220']",
            "clade_name relative_abundance sequence_abundance ANI~(if~strain-level)",
            "d__Bacteria 100.0 90.0 NA",
            f"d__Bacteria|s__Blautia~obeum {share} 50 NA",
            f"d__Bacteria|s__Escherichia~coli {100 - share} 40 NA",
            f"d__Bacteria|s__Blautia~obeum|t__GCA_1.1 {share} 50 99.1",
        )
    dataset = load_dataset(tmp_path / "s", sheet("a", "b"))
    assert dataset.values.tolist() == [[60, 40], [20, 80]]
    assert dataset.provenance["format"] == "sylph"


def test_a_long_table_that_went_through_a_spreadsheet(write):
    lines = ("a.out 90 9.252 1 Blautia", "a.out 10 710 2 Dorea", "Total 100 9.962  ")
    assert rows(load_dataset(write("k.tsv", KAIJU, *lines))) == {
        "a": {"Blautia": 9252, "Dorea": 710}
    }


def test_sylph_query_is_refused(write):
    table = write("q.tsv", "Sample_file Genome_file Adjusted_ANI", "a.fq g.fa 99", "a.fq h.fa 98")
    with pytest.raises(InputError, match="Taxonomic_abundance"):
        load_dataset(table)


def taxpasta(write, counts, columns, long):
    ranks = "superkingdom;phylum;class;order;family;genus"
    taxa = [
        ("0", "", "", "", ""),
        ("572511", "Blautia", "genus", BLAUTIA, ranks),
        ("40520", "Blautia obeum", "species", f"{BLAUTIA};Blautia obeum", f"{ranks};species"),
        (
            "411459",
            "Blautia obeum A2",
            "strain",
            f"{BLAUTIA};Blautia obeum;Blautia obeum A2",
            f"{ranks};species;strain",
        ),
    ]
    frame = pd.DataFrame(taxa, columns=["taxonomy_id", "name", "rank", "lineage", "rank_lineage"])
    frame = frame[["taxonomy_id", *columns]].assign(a=counts, b=counts)
    if long:
        frame = frame.melt(["taxonomy_id", *columns], var_name="sample", value_name="count")
    frame.to_csv(path := write("t.csv"), index=False)
    return path


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(
    "columns", [["name", "rank", "lineage"], ["rank_lineage", "lineage", "rank", "name"]]
)
@pytest.mark.parametrize("counts", [[9, 100, 300, 20], [9, 420, 320, 20]], ids=["own", "clade"])
def test_taxpasta_clades_hold_their_reads_once(write, counts, columns, long):
    table = taxpasta(write, counts, columns, long)
    assert rows(load_dataset(table))["b"] == {"Blautia obeum": 320}
    assert rows(load_dataset(table, level="genus"))["b"] == {"Blautia": 420}


def test_adding_up_species_rows_warns_of_the_reads_above_them(write):
    species = load_dataset(taxpasta(write, [9, 100, 300, 20], ["rank", "lineage"], False))
    assert "24%" in load_dataset(species, level="genus").notes[-1].text


def test_taxpasta_without_lineages(write):
    ranked = load_dataset(taxpasta(write, [9, 100, 300, 20], ["name", "rank"], False))
    assert rows(ranked)["a"] == {"Blautia obeum": 300}
    bare = load_dataset(taxpasta(write, [9, 100, 300, 20], [], False))
    assert bare.features.tolist() == ["572511", "40520", "411459"]
    assert any(note.warning and "--add-lineage" in note.text for note in bare.notes)


def test_motus_4_profiles(write, tmp_path):
    for sample in ("a", "17"):
        write(
            f"m/{sample}.motus",
            "#tool_version=4.1.0 database_version=4.1 min_mgcs=3 value_type=counts",
            f"mOTU Taxonomy {sample}",
            "mOTUv4.0_000001 d__Bacteria;p__Bacillota;c__C;o__O;f__F;g__Blautia;s__Blautia~x 300",
            "mOTUv4.0_unassigned d__;p___A;c__;o__;f__;g__;s__ 21",
        )
    dataset = load_dataset(tmp_path / "m")
    assert rows(dataset) == {"17": {"mOTUv4.0_000001": 300}, "a": {"mOTUv4.0_000001": 300}}
    assert dataset.provenance["database"] == "mOTUs 4.1"


@pytest.mark.parametrize("kind", ["Gene~Family", "Reaction"])
def test_humann_4(write, kind):
    table = write(
        "h.tsv",
        f"#~{kind}~HUMAnN~v4.0.0.alpha.2~Adjusted~CPMs a",
        "READS_UNMAPPED 1000",
        "X1 7.5",
        "X1|s__Blautia_obeum.t__SGB4810 7.5",
    )
    dataset = load_dataset(table)
    assert rows(dataset) == {"a": {"X1": 7.5}}
    assert (dataset.units, dataset.provenance["format"]) == ("amounts", "humann")


@pytest.mark.parametrize(
    "header",
    [
        "pct reads own rank taxid level name",
        "name taxID taxRank taxonReads cladeReads percentage",
        "percent clade_reads direct_reads rank_code ncbi_id scientific_name",
    ],
)
def test_kraken_report_with_headings(write, header):
    taxa = [
        (10, 100, 100, "U", 0, "unclassified"),
        (90, 900, 0, "D", 2, "d__Bacteria"),
        (90, 900, 500, "G", 3, "~~g__Blautia"),
        (40, 400, 400, "S", 4, "~~~~s__Blautia~obeum"),
    ]
    order = {7: [0, 1, 2, 3, 4, 4, 5], 6: range(6)}[len(header.split())]
    order = [5, 4, 3, 2, 1, 0] if header.startswith("name") else order
    table = write("a.report", header, *(" ".join(str(row[p]) for p in order) for row in taxa))
    assert rows(load_dataset(table)) == {"a": {"s__Blautia obeum": 400}}
    genera = load_dataset(table, level="genus")
    assert genera.values.tolist() == [[900]]
    assert genera.taxonomy["lineage"].tolist() == ["k__Bacteria|g__Blautia"]


def test_read_files_as_headings_of_any_table(write):
    table = write("t.tsv", "taxon /r/a_R1.fastq.gz /r/b.bam c_1", "OTU1 1 2 3", "OTU2 4 5 6")
    assert load_dataset(table, sheet("a", "b", "c")).samples.tolist() == ["a", "b"]
