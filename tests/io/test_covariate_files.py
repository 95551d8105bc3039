import numpy as np
import pandas as pd
import pytest

from crossbiome.data.columns import column, numbers, read_column
from crossbiome.errors import InputError
from crossbiome.io.sheets.covariate_files import join_covariate_files

METADATA = pd.DataFrame(
    {"person": ["p2", "p1", "p2", None], "age": ["30", "40", "50", "60"]},
    index=pd.Index(["a", "b", "c", "d"], name="sample_id"),
    dtype=object,
)


def join(tmp_path, text, name="extra.txt", **options):
    (tmp_path / name).write_text(text)
    return join_covariate_files(METADATA, tmp_path / name, **options)


def read(joined, name):
    return numbers(column(joined.metadata, name, "")).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "#FID\tIID\tPC1\nf\tc\t0.3\nf\ta\t0.1\nf\tb\t-9\n",
        "#IID PC1\nc 0.3\na 0.1\nb NA\n",
        "FID IID PC1\n0  c  0.3\n0  a  0.1\n0  b  -9.0\n",
        "#FID IID PHENO1 PC1\n0 c -9 0.3\n0 a -9 0.1\n0 b -9 NA\n",
        "c c 0.3\na a 0.1\nb b -9\n",
        "z z 0.5\nc c 0.3\na a 0.1\nb b -9\n",
        "sample_id;PC1\nc;0,3\na;0,1\nb;\n",
        '"","sample_id","PC1"\n"1","c",0.3\n"2","a",0.1\n"3","b",NA\n',
    ],
)
def test_layouts_give_the_same_column(tmp_path, text):
    joined = join(tmp_path, text, "plink.eigenvec")
    assert joined.groups == {"plink": ["PC1"]}
    np.testing.assert_array_equal(read(joined, "PC1"), [0.1, np.nan, 0.3, np.nan])
    assert any("lacks 1 sample ('d')" in note.text and note.warning for note in joined.notes)
    assert list(joined.digests) == ["plink.eigenvec"]


def test_minus_nine_is_a_number_outside_plink_files(tmp_path):
    assert read(join(tmp_path, "sample_id\tcelsius\na\t-9\nb\t1\n"), "celsius")[:2] == [-9, 1]


@pytest.mark.parametrize(("heading", "id_column"), [("IID", "person"), ("person", None)])
def test_samples_of_one_person_share_a_row(tmp_path, heading, id_column):
    joined = join(tmp_path, f"{heading}\tx\np1\t1\np2\t2\n", id_column=id_column)
    np.testing.assert_array_equal(read(joined, "x"), [2, 1, 2, np.nan])


def test_proportions_adjust_without_their_largest(tmp_path):
    rows = "a\t0.1\t0.7\t0.2\nb\t0.33\t0.33\t0.33\nc\t0\t1\t0\nd\t0.5\t0.4\t0.1\n"
    joined = join(tmp_path, f"sample_id\t1\t2\t3\n{rows}")
    assert joined.columns == ["1", "2", "3"]
    assert joined.adjusting == ["1", "3"]


def test_a_data_frame_replaces_a_column_with_a_warning():
    joined = join_covariate_files(METADATA, [pd.DataFrame({"Age": [4, 3, 2, 1]}, list("dcba"))])
    assert read(joined, "age") == [1, 2, 3, 4]
    assert any("in place of" in note.text and note.warning for note in joined.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample_id\tx\nu\t1\nv\t2\n", "No sample id is in both"),
        ("sample_id\tx\na\t1\na\t2\n", "repeats the sample id 'a'"),
        ("FID IID\n0 a\n0 b\n", "no column of covariates"),
    ],
)
def test_unusable_files_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        join(tmp_path, text)


def test_two_files_may_not_share_a_column():
    frame = pd.DataFrame({"x": [1, 2, 3, 4]}, list("abcd"))
    with pytest.raises(InputError, match="both have 'x'"):
        join_covariate_files(METADATA, [frame, frame])


def test_real_plink_files(shared):
    folder = shared("formats/plink-pheno")
    people = pd.DataFrame(index=[str(number) for number in range(500, 0, -1)])
    files = [folder / "covariates_wBin.txt", folder / "phenotype_bin_wNA.txt"]
    joined = join_covariate_files(people, files)
    assert joined.adjusting == ["V1", "V2", "V3", "V4", "V5", "Y1", "Y2"]
    assert sum(read(joined, "V1")) == pytest.approx(-14.932902)
    assert (np.nansum(read(joined, "Y1")), np.isnan(read(joined, "Y1")).sum()) == (111, 50)
    people = pd.DataFrame(index=["HG00096", "HG00097", "HG00099", "HG00100", "HG00101"])
    joined = join_covariate_files(people, folder / "simple.na.pheno")
    assert (np.nansum(read(joined, "bmi")), np.isnan(read(joined, "bmi")).sum()) == (15, 2)


def test_plinks_missing_value_is_missing_however_it_is_written(write):
    path = write("covar", "FID IID x", "f a -9.000e+00", "f b 1.5", "f c -9")
    joined = join_covariate_files(pd.DataFrame(index=["a", "b", "c"]), path)
    assert joined.notes[-1].text.endswith("'x' (numbers, 2 missing).")


def test_the_types_of_a_covariate_file_can_be_given():
    metadata = pd.DataFrame(index=pd.Index(list("abc")))
    rooms = pd.DataFrame({"room": [1, 2, 3]}, list("abc"))
    joined = join_covariate_files(metadata, rooms, types={"categorical": "room"})
    assert read_column(joined.metadata, "room", "").tolist() == ["1", "2", "3"]
