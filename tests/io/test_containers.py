"""Compressed files, archives, binary formats and objects in memory."""

import bz2
import gzip
import io
import lzma
import shutil
import subprocess
import tarfile
import tracemalloc
import zipfile

import anndata
import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from crossbiome.data.units import Units
from crossbiome.errors import InputError
from crossbiome.io import files
from crossbiome.io.load import load_dataset

FRAME = pd.DataFrame(
    [[1.0, 0, 3], [0, 5, 600]], pd.Index(["001", "s2"], name="sample_id"), ["u", "v", "w"]
)
TEXT = FRAME.to_csv().encode()


def zipped(content, name="folder/t.csv"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr("__MACOSX/._t.csv", b"\0")
    return buffer.getvalue()


def tarred(content):
    buffer, entry = io.BytesIO(), tarfile.TarInfo("./t.csv")
    entry.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def biom_table():
    return biom.Table(FRAME.T.to_numpy(), FRAME.columns, FRAME.index)


def annotated():
    return anndata.AnnData(FRAME.to_numpy(), FRAME[[]], FRAME.T[[]])


def write_h5ad(path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        annotated().write_h5ad(path)


def write_biom(path, table):
    with h5py.File(path, "w") as store:
        table.to_hdf5(store, "a test")


def assert_is_frame(dataset):
    assert dataset.table.to_dict() == FRAME.to_dict()


WRITERS = {
    "gzip": lambda path: path.write_bytes(gzip.compress(TEXT)),
    "bzip2": lambda path: path.write_bytes(bz2.compress(TEXT)),
    "xz": lambda path: path.write_bytes(lzma.compress(TEXT)),
    "zip": lambda path: path.write_bytes(zipped(TEXT)),
    "tar": lambda path: path.write_bytes(tarred(TEXT)),
    "parquet": lambda path: FRAME.to_parquet(path),
    "parquet without index": lambda path: FRAME.reset_index().to_parquet(path),
    "xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "h5ad": write_h5ad,
    "biom 1": lambda path: path.write_text(biom_table().to_json("a test")),
    "biom 2": lambda path: write_biom(path, biom_table()),
}


@pytest.mark.parametrize("save", WRITERS.values(), ids=WRITERS)
def test_content_decides_the_format_and_damage_is_explained(tmp_path, save):
    path = tmp_path / "whatever.xlsx"
    save(path)
    assert_is_frame(load_dataset(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="whatever"):
        load_dataset(path)


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.reset_index(),
        FRAME.astype(str),
        FRAME.astype(pd.SparseDtype(float, 0)),
        FRAME.convert_dtypes(),
        annotated(),
        biom_table(),
    ],
)
def test_objects_in_memory(source):
    assert_is_frame(load_dataset(source))


def test_a_frame_is_left_unchanged():
    frame = FRAME.mask(FRAME == 0)
    assert_is_frame(load_dataset(frame, missing="zero"))
    assert frame.isna().sum().sum() == 2


def test_a_transposed_frame_is_turned_by_its_metadata():
    assert_is_frame(load_dataset(FRAME.T, pd.DataFrame({"y": [0, 1]}, FRAME.index)))


def test_a_workbook_holds_table_taxonomy_and_metadata(tmp_path):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame(["About this study"]).to_excel(book, sheet_name="about", index=False)
        pd.DataFrame({"y": ["a", "b"]}, FRAME.index).to_excel(book, sheet_name="samples")
        FRAME.T.to_excel(book, sheet_name="counts")
        pd.DataFrame({"Genus": ["G", "G", "H"]}, FRAME.columns).to_excel(book, sheet_name="taxa")
    dataset = load_dataset(path, level="genus")
    assert dataset.values.tolist() == [[1, 3], [5, 600]]
    assert dataset.metadata["y"].tolist() == ["a", "b"]


def test_two_tables_in_a_workbook_need_a_choice(tmp_path):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        (FRAME * 2).to_excel(book, sheet_name="doubled")
        FRAME.to_excel(book, sheet_name="counts")
    with pytest.raises(InputError, match="--sheet"):
        load_dataset(path)
    dataset = load_dataset(path, sheet="counts")
    assert_is_frame(dataset)
    assert dataset.metadata.columns.empty


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="needs R")
def test_r_objects(tmp_path):
    code = """
    m <- matrix(c(1, 0, 0, 5, 3, 600), 2, dimnames=list(c("001", "s2"), c("u", "v", "w")))
    meta <- data.frame(y=factor(c("a", NA)), row.names=rownames(m))
    saveRDS(t(m), "matrix.rds"); saveRDS(meta, "meta.rds"); save(m, meta, file="both.RData")
    setClass("otu_table", representation(taxa_are_rows="logical"), contains="matrix")
    setClass("sample_data", contains="data.frame")
    setClass("phyloseq", representation(otu_table="ANY", sam_data="ANY", phy_tree="ANY"))
    saveRDS(new("phyloseq", otu_table=new("otu_table", m, taxa_are_rows=FALSE),
                sam_data=new("sample_data", meta)), "s4.rds")
    """
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)
    for names in (["matrix.rds", "meta.rds"], ["both.RData"], ["s4.rds"]):
        dataset = load_dataset(*(tmp_path / name for name in names))
        assert_is_frame(dataset)
        assert dataset.metadata["y"].dropna().tolist() == ["a"]


def write_artifact(folder, kind, table):
    write_biom(folder / "t.biom", table)
    with zipfile.ZipFile(folder / "t.qza", "w") as archive:
        archive.writestr("id/VERSION", "QIIME 2")
        archive.writestr("id/metadata.yaml", f"uuid: id\ntype: FeatureTable[{kind}]\n")
        archive.writestr("id/provenance/metadata.yaml", "type: FeatureTable[Frequency]\n")
        archive.write(folder / "t.biom", "id/data/feature-table.biom")
    return folder / "t.qza"


@pytest.mark.parametrize(
    ("kind", "values", "units"),
    [
        ("Frequency", [[40, 1], [60, 99]], Units.COUNTS),
        ("RelativeFrequency", [[1, 0.2], [0, 0.3]], Units.FRACTIONS),
        ("PresenceAbsence", [[1, 1], [0, 1]], Units.UNBOUNDED),
        ("Composition", [[401, 1], [6, 901]], Units.AMOUNTS),
        ("PercentileNormalized", [[50, 0], [50, 99]], Units.UNBOUNDED),
    ],
)
def test_an_artifact_is_read_by_its_semantic_type(tmp_path, kind, values, units):
    table = biom.Table(np.array(values), ["u", "v"], ["s1", "s2"])
    dataset = load_dataset(write_artifact(tmp_path, kind, table))
    assert dataset.units is units
    assert dataset.table.T.to_numpy().tolist() == values
    assert any(kind in note.text for note in dataset.notes) == ("Frequency" not in kind)


def test_a_design_matrix_is_no_feature_table(tmp_path):
    with pytest.raises(InputError, match="Design"):
        load_dataset(write_artifact(tmp_path, "Design", biom_table()))


def test_a_sparse_table_is_never_made_dense(tmp_path):
    values = sparse.csr_matrix(sparse.random_array((20_000, 2_000), density=5e-4, rng=0).ceil())
    samples = [f"s{number}" for number in range(2_000)]
    write_biom(tmp_path / "t", biom.Table(values, [f"v{n}" for n in range(20_000)], samples))
    tracemalloc.start()
    dataset = load_dataset(tmp_path / "t", pd.DataFrame({"y": "a"}, samples[1:]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sparse.issparse(dataset.values)
    assert peak < np.prod(values.shape) * 8 / 10


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, zipped, tarred])
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(files, "FREE_EXPANSION", 1000)
    (tmp_path / "t").write_bytes(pack(b"0" * 3_000_000))
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        load_dataset(tmp_path / "t")


def test_too_many_values_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 5)
    (tmp_path / "t").write_bytes(TEXT)
    with pytest.raises(InputError, match="more than 5 values"):
        load_dataset(tmp_path / "t")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"sample,a,b\n", "no rows"),
        (bytes(range(256)), "neither text"),
        (b"@read1\n" + b"ACGT" * 20, "sequences"),
        (b'{"a": 1}', "as BIOM"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        (zipped(zipped(TEXT), "inner.zip"), "another archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_table(tmp_path, content, message):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "t")


def test_a_misspelt_path_gets_a_suggestion(write):
    with pytest.raises(InputError, match=r"Did you mean 'table\.tsv'"):
        load_dataset(write("table.tsv").with_name("tabel.tsv"))
