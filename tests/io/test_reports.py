"""Profilers' reports as their tools combine them, and as spreadsheets save them again."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from crossbiome.data.columns import typed
from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset

BLAUTIA = "k__Bacteria|g__Blautia"
REPORTS = {
    "metaphlan": [
        ["#mpa_v30"], ["#SampleID", "Metaphlan_Analysis"],
        ["#clade_name", "NCBI_tax_id", "relative_abundance"], ["k__Bacteria", "2", 100.0],
        [f"{BLAUTIA}|s__Blautia_obeum", "2|572511|40520", 12.345],
        [f"{BLAUTIA}|s__Blautia_luti", "2|572511|89014", 87.655],
    ],
    "kraken": [
        [1.5, 20, 20, "U", "0", "unclassified"], [98.5, 1234, 0, "R", "1", "root"],
        [98.5, 1234, 0, "G", "572511", "  Blautia"],
        [98.5, 1234, 1234, "S", "40520", "    Blautia obeum"],
    ],
    "bracken": [
        ["name", "taxonomy_id", "taxonomy_lvl", "added_reads", "new_est_reads"],
        ["Blautia obeum", "40520", "S", 4, 1234], ["Blautia luti", "89014", "S", 0, 7],
    ],
    "centrifuge": [
        ["name", "taxID", "taxRank", "genomeSize", "numReads", "numUniqueReads"],
        ["Blautia obeum", "40520", "species", 3000000, 1234, 9], ["Blautia", "5", "genus", 0, 2, 2],
    ],
    "mothur": [["label", "Group", "numOtus", "Otu1", "Otu2"], ["0.03", "a", 2, 1234, 7]],
}  # fmt: skip


def saved(rows, *, spell=str, title="", **dialect):
    text = io.StringIO()
    cells = [[c if isinstance(c, str) else spell(c) for c in row] for row in rows]
    csv.writer(text, **{"delimiter": "\t"} | dialect).writerows(cells)
    return title + text.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize("kind", REPORTS)
@pytest.mark.parametrize(
    "how",
    [
        {"title": "Run of 3 May\n\n"}, {"delimiter": ","}, {"quoting": csv.QUOTE_ALL},
        {"delimiter": ";", "spell": german}, {"spell": "{:,}".format}, {"spell": float},
    ],
)  # fmt: skip
def test_a_report_saved_another_way_is_the_same(tmp_path, kind, how):
    (tmp_path / "a").write_text(saved(REPORTS[kind], **how))
    other = load_dataset(tmp_path / "a")
    (tmp_path / "a").write_text(saved(REPORTS[kind]))
    clean = load_dataset(tmp_path / "a")
    assert other.values[0, 0] == (12.345 if kind == "metaphlan" else 1234)
    assert other.table.equals(clean.table)
    assert other.taxonomy.equals(clean.taxonomy)
    assert other.provenance["format"] == kind


def test_headings_may_be_retyped(write):
    table = write("a", "Name Taxonomy~ID~ Taxonomy~Lvl New~Est~Reads", "Blautia~obeum 40520.0 S 5")
    dataset = load_dataset(table)
    assert (dataset.values.tolist(), list(dataset.taxonomy["taxid"])) == ([[5]], ["40520"])


def test_a_faulty_first_value_is_no_sample_name(write):
    with pytest.raises(InputError, match="'about 5' is not a number"):
        load_dataset(write("a", "d__Bacteria about~5", "d__Archaea 3"))


def test_comments_alone_are_refused(write):
    with pytest.raises(InputError, match="no rows"):
        load_dataset(write("a", "#~motus~version~3", "#consensus_taxonomy a"))


@pytest.mark.parametrize("mark", ["#", ""])
def test_combined_kraken_reports(write, mark):
    table = write(
        "t", "#Number~of~Samples:~2", "#Total~Number~of~Reads:~30", "#S1 out/a.kreport",
        "#S2 out/b.kreport",
        f"{mark}perc tot_all tot_lvl 1_all 1_lvl 2_all 2_lvl lvl_type taxid name",
        "10.0 3 3 1 1 2 2 U 0 unclassified", "90.0 27 0 9 0 18 0 R 1 root",
        "90.0 27 5 9 2 18 3 G 572511 ~~Blautia", "73.3 22 22 7 7 15 15 S 40520 ~~~~Blautia~obeum",
    )  # fmt: skip
    dataset = load_dataset(table)
    assert dataset.table.to_dict() == {"Blautia obeum": {"a": 7, "b": 15}}
    assert dataset.unclassified.tolist() == [1, 2]
    assert load_dataset(table, level="genus").values.tolist() == [[9], [18]]


def test_combined_mpa_reports(write):
    table = write(
        "t", "#Classification a.kreport b.kreport", "k__Bacteria 900 1800", f"{BLAUTIA} 900 1800",
        f"{BLAUTIA}|s__Blautia_obeum 700 1500", "k__Eukaryota 5 0", "k__Eukaryota|k__Fungi 5 0",
        "k__Eukaryota|k__Fungi|g__Candida 5 0", "k__Eukaryota|k__Fungi|g__Candida|s__Candida_x 4 0",
    )  # fmt: skip
    dataset = load_dataset(table, write("m", "id y", "a 1", "b 0"))
    assert (dataset.values.tolist(), dataset.units) == ([[700, 4], [1500, 0]], "counts")
    assert dataset.provenance["format"] == "mpa"


def test_krakenuniq(write):
    report = write(
        "r", "#~KrakenUniq~v1.0.0", "% reads taxReads kmers dup cov taxID rank taxName",
        "10 1 1 40 1.1 NA 0 no~rank unclassified", "90 9 0 70 1.3 0.1 1 no~rank root",
        "90 9 0 70 1.3 0.1 2 superkingdom ~~Bacteria", "90 9 2 70 1.3 0.1 5 genus ~~~~Blautia",
        "70 7 7 60 1.3 0.1 40520 species ~~~~~~Blautia~obeum",
    )  # fmt: skip
    dataset = load_dataset(report)
    assert (dataset.values.tolist(), dataset.unclassified.tolist()) == ([[7]], [1])
    assert list(dataset.taxonomy["lineage"]) == [f"{BLAUTIA}|s__Blautia obeum"]


@pytest.mark.parametrize(
    "lines",
    [
        ["#consensus_taxonomy a", "Blautia~obeum~[ref_mOTU_v31_00719] 0.75", "unassigned 0.25"],
        ["#consensus_taxonomy NCBI_tax_id a", "Blautia~obeum~[ref_mOTU_v31_00719] 40520 0.75",
         "unassigned NA 0.25"],
        ["#mOTU consensus_taxonomy NCBI_tax_id a", "ref_mOTU_v31_00719 Blautia~obeum 40520 0.75",
         "unassigned unassigned NA 0.25"],
        ["#consensus_taxonomy a", f"{BLAUTIA}|s__Blautia~obeum~[ref_mOTU_v31_00719] 0.75",
         "unassigned 0.25"],
    ],
)  # fmt: skip
def test_motus_3(write, lines):
    comments = "#~git~tag~version~3.1.0~|~~motus~version~3.1.0~|~gene~database:~nr3.1.0", "#~call:"
    dataset = load_dataset(write("t", *comments, *lines))
    assert (dataset.values.tolist(), dataset.unclassified.tolist()) == ([[0.75]], [0.25])
    assert (list(dataset.samples), dataset.provenance["database"]) == (["a"], "mOTUs nr3.1.0")
    assert "Blautia obeum" in dataset.taxonomy["label"].iloc[0]


def test_regrouped_and_renamed_humann(write):
    name = "1.1.1.1:~(expasy)~Alcohol~dehydrogenase,~NAD;~zinc"
    table = write(
        "t", "#~Gene~Family a_Abundance-CPM b_Abundance-CPM", "UNMAPPED 5 6", "UNGROUPED 7 8",
        "UNGROUPED|g__X.s__Y 6 6", "UNGROUPED|unclassified 1 2", f"{name} 10.5 0",
        f"{name}|g__X.s__Y 8 0", f"{name}|unclassified 2.5 0", "K00001:~NO_NAME 1 2",
    )  # fmt: skip
    dataset = load_dataset(table, write("m", "id y", "a 1", "b 0"))
    assert dataset.values.tolist() == [[10.5, 1], [0, 2]]
    assert dataset.unclassified.tolist() == [12, 14]
    assert load_dataset(table, level="stratified").unclassified.tolist() == [12, 14]


def test_a_collapsed_qiime_table_after_biom_convert(write):
    table = write(
        "t", "#~Constructed~from~biom~file", "#OTU~ID 1 2", "d__Bacteria;p__F;c__C 500.0 1.0",
        "d__Bacteria;p__F;__ 900.0 700.0", "d__Bacteria;__;__ 2000.0 800.0",
        "Unassigned;__;__ 3.0 0.0",
    )  # fmt: skip
    dataset = load_dataset(table)
    assert dataset.values.tolist() == [[500, 900, 2000], [1, 700, 800]]
    assert dataset.unclassified.tolist() == [3, 0]


def test_a_taxa_barplot_export_has_its_metadata_at_the_end(write):
    table = write(
        "level-2.csv",
        "index,k__Bacteria;p__F,k__Bacteria;__,Unassigned;__,barcode,body-site,ph,days-since-start",
        "L1,500.0,2.0,1.0,AGCT,gut,6.5,0.0", "L2,700.0,0.0,0.0,ACAC,tongue,,84.0",
    )  # fmt: skip
    dataset = load_dataset(table)
    assert dataset.values.tolist() == [[500, 2], [700, 0]]
    assert sorted(dataset.metadata) == ["barcode", "body-site", "days-since-start", "ph"]


@pytest.mark.parametrize("scale", [1, 0.001, 0.1])
@pytest.mark.parametrize("blank", ["", "NA"])
def test_the_gaps_of_an_outer_join_are_zeros(tmp_path, scale, blank):
    samples = {"s1": {"OTU1": 255, "OTU2": 745}, "s2": {"OTU2": 1, "OTU3": 999}}
    joined = pd.DataFrame(samples) * scale
    joined.to_csv(tmp_path / "t", na_rep=blank)
    for source in (tmp_path / "t", joined):
        dataset = load_dataset(source)
        np.testing.assert_allclose(dataset.values, joined.fillna(0).T)
        assert "read as 0" in dataset.notes[0].text


@pytest.mark.parametrize("rows", [("s1 70.5 ", "s2 0 650.5"), ("s1 700 ", "s2 0 650")])
def test_other_gaps_may_be_lost_measurements(write, rows):
    with pytest.raises(InputError, match="--missing zero"):
        load_dataset(write("t", "sample OTU1 OTU2", *rows))


def test_feature_names_may_stand_last(write):
    table = write("t", "A01 A02 species", "5 6 Blautia~obeum", "700 800 Blautia~luti")
    taxonomy = write("x", "Taxon Feature~ID", f"{BLAUTIA} Blautia~obeum", f"{BLAUTIA} Blautia~luti")
    genus = load_dataset(table, taxonomy=taxonomy, level="genus")
    assert genus.table.to_dict() == {BLAUTIA: {"A01": 705, "A02": 806}}


@pytest.mark.parametrize("reads", ["1.200.345", "1\xa0200\xa0345", "1,200,345"])
def test_thousands_marks_in_metadata(write, reads):
    dataset = load_dataset(write("t", "sample a", "s1 1"), write("m", "id reads", f"s1 {reads}"))
    assert dataset.metadata.loc["s1", "reads"] == "1200345"


def test_an_ambiguous_comma_does_not_turn_a_measurement_into_classes():
    with pytest.raises(InputError, match="--decimal"):
        typed(pd.Series([f"{number},250" for number in range(1, 20)], name="reads"))


def test_a_melted_table_is_spread_out(write):
    table = write(
        "t", ",OTU,Sample,Abundance,age,Genus", "1,Otu2,b,800,40,Y", "2,Otu2,a,600,30,Y",
        "3,Otu1,a,5,30,X",
    )  # fmt: skip
    dataset = load_dataset(table)
    assert dataset.table.to_dict() == {"Otu2": {"b": 800, "a": 600}, "Otu1": {"b": 0, "a": 5}}
    assert dataset.metadata.to_dict() == {"age": {"b": "40", "a": "30"}}
    assert list(dataset.taxonomy["lineage"]) == ["g__Y", "g__X"]
    with pytest.raises(InputError, match="twice for sample 'a'"):
        load_dataset(write("t", "sample,taxon,count", "a,X,1", "a,X,2"))


def test_positions_and_means_are_no_samples(write):
    table = write("t", "Geneid Chr Start End Length a b Mean", "g1 c 1 900 900 500 600 550")
    assert load_dataset(table).table.to_dict() == {"g1": {"a": 500, "b": 600}}


def test_humann_writes_three_tables_for_each_sample(write, tmp_path):
    write("run/a_genefamilies.tsv", "#~Gene~Family a_Abundance-RPKs", "UniRef90_A 10.5")
    write("run/a_pathabundance.tsv", "#~Pathway a_Abundance", "PWY-1 20.5")
    write("run/a_pathcoverage.tsv", "#~Pathway a_Coverage", "PWY-1 0.5")
    for files in (None, "*_path*"):
        with pytest.raises(InputError, match="--files"):
            load_dataset(tmp_path / "run", files=files)
    assert load_dataset(tmp_path / "run", files="*_pathabundance.tsv").values.tolist() == [[20.5]]


@pytest.mark.parametrize("name", ["\u043e\u0431\u04401", "é", "µ1", "样本", "Köln\u2013Süd"])
def test_a_few_letters_of_utf_8_are_never_misread(write, name):
    assert list(load_dataset(write("t", "sample,Otu1,Otu2", f"{name},500,3")).samples) == [name]


def test_a_row_of_group_names_above_a_profile_is_no_header(write):
    table = write("t", "Details Values", "#~Pathway a_Abundance", "PWY-1 20.5")
    assert load_dataset(table).table.to_dict() == {"PWY-1": {"a_Abundance": 20.5}}
