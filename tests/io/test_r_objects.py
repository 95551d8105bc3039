"""R files, written by plain R with the slots of phyloseq's and Bioconductor's classes."""

import shutil
import subprocess

import numpy as np
import pytest

from crossbiome.data.columns import Label
from crossbiome.data.journal import new_journal
from crossbiome.data.units import Units
from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset

COUNTS = {
    "t1": {"S1": 100, "S2": 0, "S3": 7},
    "t2": {"S1": 20, "S2": 500, "S3": 0},
    "t 3": {"S1": 3, "S2": 60, "S3": 900},
}
SCRIPT = r"""
s4 <- function(class, ...) {
    slots <- list(...)
    setClass(class, slots = sapply(slots, function(slot) "ANY"))
    do.call(new, c(class, slots))
}
m <- matrix(c(100L, 20L, 3L, 0L, 500L, 60L, 7L, 0L, 900L), 3,
            dimnames = list(c("t1", "t2", "t 3"), c("S1", "S2", "S3")))
tax <- cbind(Kingdom = "Bacteria", Genus = c("Blautia", "Dorea", "Blautia"), Note = NA)
rownames(tax) <- rownames(m)
city <- "Z\xfcrich"; Encoding(city) <- "latin1"
meta <- data.frame(
    site = factor(c(30, 10, NA)), age = c(20.5, NA, 41), visit = 1:3, tube = as.character(4:6),
    city = city, ill = c(TRUE, NA, FALSE), day = as.Date("2020-02-28") + 0:2,
    at = as.POSIXct("2020-06-01 00:30", tz = "Europe/Berlin"), row.names = colnames(m))
tree <- structure(class = "phylo", list(
    edge = cbind(c(5L, 6L, 6L, 5L, 5L), c(6L, 1L, 2L, 3L, 4L)), edge.length = c(.5, 1, 2, 3, 4),
    Nnode = 2L, tip.label = c("t2", "t1", "t 3", "other")))
phyloseq <- function(x, rows) s4(
    "phyloseq", otu_table = structure(x, taxa_are_rows = rows), tax_table = tax[3:1, ],
    sam_data = meta[3:1, ], phy_tree = tree, refseq = s4("DNAStringSet", pool = as.raw(1:9)))
ps <- phyloseq(m, TRUE)
saveRDS(ps, "ps.rds")
saveRDS(phyloseq(t(m), FALSE), "turned.rds", version = 2, compress = "bzip2")
saveRDS(ps, "ascii.rds", ascii = TRUE)
out <- file("native.rds", "wb"); serialize(ps, out, xdr = FALSE); close(out)
code <- compiler::cmpfun(function(x) for (i in x) print(function(y) sum(y, i)))
loop <- new.env(); loop$loop <- loop; stale <- meta[1:2, ]; stale$age <- 0
save(code, loop, sd, stale, ps, file = "workspace.RData", compress = "xz")

frame <- function(x, names = NULL) s4("DFrame", rownames = names, nrows = 3L, listData = as.list(x))
sparse <- s4("dgCMatrix", i = c(0:2, 1:2, 0L, 2L), p = c(0L, 3L, 5L, 7L), Dim = dim(m),
             Dimnames = dimnames(m), x = as.numeric(m[m > 0]))
experiment <- function(assays, samples = frame(list(), colnames(m)), ...) s4(
    "Experiment", assays = s4("SimpleAssays", data = s4("SimpleList", listData = assays)),
    colData = samples, NAMES = rownames(m), ...)
halves <- experiment(list(signal = m / 2))
tse <- experiment(
    list(logcounts = log(m + 1), counts = sparse), frame(meta, colnames(m)),
    elementMetadata = frame(as.data.frame(tax)),
    rowTree = list(phylo = replace(tree, "tip.label", list(letters[1:4]))),
    rowLinks = frame(list(nodeNum = c(2L, 1L, 3L))),
    int_colData = frame(list(altExps = frame(list(acids = s4("Alt", se = halves))))))
saveRDS(tse, "tse.rds")
saveRDS(s4("MultiAssayExperiment",
    ExperimentList = s4("ExperimentList", listData = list(nmr = halves, taxa = tse)),
    colData = frame(list(diet = c("fat", "lean")), c("rat1", "rat2")),
    sampleMap = frame(list(assay = factor(rep("nmr", 3)), primary = c("rat2", "rat1", "rat2"),
                           colname = colnames(m)))), "mae.rds")
saveRDS(sparse, "sparse.rds"); saveRDS(meta, "meta.rds")
saveRDS(cbind(meta, drugs = I(list(1, 2:3, 4))), "lists.rds")
other <- `colnames<-`(2L * m, c("T1", "T2", "T3"))
saveRDS(list(counts = list(a = m, b = other), samples = list(a = meta)), "nested.rds")
wide <- matrix(1:120, 2, dimnames = list(c("S1", "S2"), paste0("OTU", 1:60)))
twin <- `colnames<-`(wide, c(colnames(wide)[-60], "OTU99"))
saveRDS(list(wide = wide, twin = twin, frame = data.frame(id = rownames(wide), wide)), "wide.rds")
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    if shutil.which("Rscript") is None:
        pytest.skip("needs R")
    folder = tmp_path_factory.mktemp("r")
    (folder / "write.R").write_text(SCRIPT)
    subprocess.run(["Rscript", "write.R"], cwd=folder, check=True)
    return folder


def notes(dataset):
    return " ".join(note.text for note in dataset.notes)


def assert_sample_data(dataset):
    assert dataset.metadata.fillna("").to_dict("list") == {
        "site": ["30", "10", ""],
        "age": ["20.5", "", "41"],
        "visit": ["1", "2", "3"],
        "tube": ["4", "5", "6"],
        "city": ["Zürich"] * 3,
        "ill": ["TRUE", "", "FALSE"],
        "day": ["2020-02-28", "2020-02-29", "2020-03-01"],
        "at": ["2020-06-01 00:30:00"] * 3,
    }
    assert isinstance(dataset.metadata.loc["S1", "site"], Label)


@pytest.mark.parametrize(
    "name", ["ps.rds", "turned.rds", "ascii.rds", "native.rds", "workspace.RData", "tse.rds"]
)
def test_a_study_is_read_whole(written, name):
    dataset = load_dataset(written / name)
    assert dataset.table.to_dict() == COUNTS
    assert_sample_data(dataset)
    assert dataset.tree == "((t2:1,t1:2):0.5,'t 3':3);"
    assert "'Note'" in notes(dataset)
    genera = load_dataset(written / name, level="genus")
    assert genera.table.filter(like="Blautia").squeeze().tolist() == [103, 60, 907]


def test_what_was_not_used_is_said(written):
    assert "reference sequences" in notes(load_dataset(written / "ps.rds"))
    assert "'logcounts', 'acids/signal'" in notes(load_dataset(written / "tse.rds"))
    assert "'stale'" in notes(load_dataset(written / "workspace.RData"))
    with new_journal() as said:
        load_dataset(written / "sparse.rds", written / "lists.rds")
    assert any("nested columns 'drugs'" in note.text for note in said.notes)


def test_other_assays_and_experiments_are_chosen_by_name(written):
    assert load_dataset(written / "tse.rds", sheet="logcounts").units is Units.UNBOUNDED
    acids = load_dataset(written / "tse.rds", sheet="acids")
    assert acids.table["t1"].tolist() == [50, 0, 3.5]
    assert_sample_data(acids)
    assert load_dataset(written / "mae.rds").table.to_dict() == COUNTS
    nmr = load_dataset(written / "mae.rds", sheet="nmr")
    assert nmr.metadata["diet"].tolist() == ["lean", "fat", "lean"]


@pytest.mark.parametrize("metadata", ["ps.rds", "tse.rds", "meta.rds"])
def test_an_object_describes_another_table(written, metadata):
    dataset = load_dataset(
        written / "sparse.rds", written / metadata, taxonomy=written / "ps.rds", level="genus"
    )
    assert dataset.table.filter(like="Blautia").squeeze().tolist() == [103, 60, 907]
    assert_sample_data(dataset)


def test_like_named_objects_are_kept_apart(written):
    with pytest.raises(InputError, match=r"'counts/a', 'b'.*--sheet"):
        load_dataset(written / "nested.rds")
    for sheet in ("counts/a", "counts$a"):
        dataset = load_dataset(written / "nested.rds", sheet=sheet)
        assert dataset.table.to_dict() == COUNTS
        assert_sample_data(dataset)
    assert load_dataset(written / "nested.rds", written / "meta.rds").table.to_dict() == COUNTS


@pytest.mark.parametrize(
    ("sheet", "last"), [("wide", "OTU60"), ("twin", "OTU99"), ("frame", "OTU60")]
)
def test_wide_tables_keep_their_own_names(written, sheet, last):
    dataset = load_dataset(written / "wide.rds", sheet=sheet)
    assert dataset.table[last].to_dict() == {"S1": 119, "S2": 120}


def test_a_file_cut_short_is_refused(written, tmp_path):
    content = (written / "native.rds").read_bytes()
    for length in range(20, len(content), 97):
        (tmp_path / "cut.rds").write_bytes(content[:length])
        with pytest.raises(InputError, match="damaged"):
            load_dataset(tmp_path / "cut.rds")


@pytest.mark.parametrize(
    ("name", "shape", "columns", "has_tree"),
    [
        ("HintikkaXOData.rda", (40, 12706), 6, False),
        ("Tengeler2020.rda", (27, 151), 4, True),
        ("Tito2024QMP.rda", (589, 676), 3, False),
        ("dada2_TreeSummarizedExperiment.rds", (1, 86), 0, False),
        ("dada2_phyloseq.rds", (1, 86), 0, False),
        ("phyloseqPrevFiltered20.RDS", (40, 7561), 33, False),
        ("physeq.rds", (230, 7726), 6, True),
        ("ps.rds", (46, 253), 1, True),
    ],
)
def test_real_objects(shared, name, shape, columns, has_tree):
    dataset = load_dataset(shared(f"data/designs/r-objects/{name}"))
    assert dataset.values.shape == shape
    assert dataset.metadata.shape[1] == columns
    assert np.mean(dataset.taxonomy["lineage"] != "") > 0.8
    assert (dataset.tree is not None) == has_tree


def test_a_real_list_of_several_tables_asks_which(shared):
    path = shared("data/designs/r-objects/Deru.rda")
    with pytest.raises(InputError, match=r"'microbiome'.*--sheet"):
        load_dataset(path)
    assert load_dataset(path, sheet="microbiome").values.shape == (780, 1845)
