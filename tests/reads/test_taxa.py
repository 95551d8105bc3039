import pytest

from crossbiome import InputError
from crossbiome.io.files import InputFile
from crossbiome.io.sheets.sheet import read_sheets
from crossbiome.reads.taxa import Lineages, Tree, write_tree

COLI = ("Bacteria", "", "", "", "", "Escherichia", "Escherichia coli")
PHAGE = ("Viruses", "", "", "", "Straboviridae", "", "Phage [T4]")


def lineages(text, tree=None):
    return Lineages(read_sheets(InputFile.holding("t.tsv", text.encode()), "t")[0], tree)


@pytest.fixture
def ncbi(tmp_path):
    nodes = [
        (1, 1, "no rank"), (10239, 1, "acellular root"), (5, 10239, "kingdom"), (6, 5, "family"),
        (7, 6, "species"), (8, 7, "no rank"),
    ]  # fmt: skip
    names = ["root", "Viruses", "Heunggongvirae", "Straboviridae", "Phage [T4]", "Isolate"]
    (tmp_path / "nodes.dmp").write_text(
        "".join(f"{own}\t|\t{parent}\t|\t{rank}\t|\t\t|\t0\t|\n" for own, parent, rank in nodes)
    )
    (tmp_path / "names.dmp").write_text(
        "".join(
            f"{node[0]}\t|\t{text}\t|\t\t|\t{kind}\t|\n"
            for node, name in zip(nodes, names, strict=True)
            for text, kind in ((name, "scientific name"), ("other", "synonym"))
        )
    )
    return Tree.read(tmp_path)


def test_a_written_tree_reads_back(tmp_path):
    wanted = [COLI, COLI[:6], PHAGE]
    ids = write_tree(wanted, tmp_path)
    assert [Tree.read(tmp_path).lineage(str(ids[own])) for own in wanted] == wanted


@pytest.mark.parametrize(
    "text",
    [
        "NC_000913.3\td__Bacteria;g__Escherichia;s__Escherichia coli\n",
        "id,lineage\nNC_000913,Bacteria;;;;;Escherichia;Escherichia coli\n",
        "genome;Domain;Genus;Species\nGCF_000005845.2_ASM;Bacteria;Escherichia;Escherichia coli\n",
        "Domain,Genus,Species,note,Accession\nBacteria,Escherichia,Escherichia coli,a,NC_000913\n",
        "RS_GCF_000005845.2\td__Bacteria;p__;c__;o__;f__;g__Escherichia;s__Escherichia coli\n",
    ],
)
def test_a_sequence_is_found_by_its_id_or_its_file(text):
    table = lineages(text)
    assert table.of("NC_000913.3 K-12", "genomes/GCF_000005845.2_ASM.fna.gz") == COLI
    assert table.of("NC_000914.3", "other.fna") == ()


def test_ncbi_ids_and_names(ncbi):
    assert lineages("a\t8\nb\t6\n", ncbi).of("a", "x.faa") == PHAGE
    assert lineages("id,taxid\na,8\nb,6\n", ncbi).of("b", "x.faa") == PHAGE[:5]
    for header in ("YP_1 [Fe-S] protein [Isolate]", "YP_1 tail [Phage [T4]]", "a|kraken:taxid|7"):
        assert Lineages(None, ncbi).of(header, "x.faa") == PHAGE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t8\nb\t6\n", "needs --taxdump"),
        ("id,species\na,X y\na,X z\n", "two lineages"),
        ("id,colour\na,red\n", "needs a column"),
        ("id,lineage\na,Viruses;A;B;C;D;E;F;G;H\n", "more than the seven ranks"),
    ],
)
def test_unusable_tables(text, message):
    with pytest.raises(InputError, match=message):
        lineages(text)


def test_an_id_that_ncbi_has_merged_is_followed(ncbi, tmp_path):
    table = lineages("a\t99\nb\t6\n", ncbi)
    assert table.of("a", "x.faa") == () and "merged.dmp" in table.advice
    (tmp_path / "merged.dmp").write_text("99\t|\t8\t|\n")
    tree = Tree.read(tmp_path)
    assert lineages("a\t99\nb\t6\n", tree).of("a", "x.faa") == PHAGE
    assert Lineages(None, tree).of("a|kraken:taxid|99", "x.faa") == PHAGE


def test_gtdbs_names_lose_their_prefixes():
    nodes = {"2": ("1", "no rank"), "3": ("2", "genus"), "4": ("3", "species")}
    names = {"2": "d__Bacteria", "3": "g__Escherichia", "4": "s__Escherichia coli"}
    assert Tree(nodes, names).lineage("4") == COLI
