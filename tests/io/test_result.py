import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossbiome import InputError, Result, load_result
from crossbiome.io.atomic import new_folder
from crossbiome.io.result import write_result

CELLS = st.sampled_from(["007", "NA", "1e5", "-1", "=1+1", "'=x", "@a"]) | st.text(
    "a1'\"=+-\t\n, é"
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=6))
def test_text_reads_back_unchanged(tmp_path_factory, cells):
    folder = tmp_path_factory.mktemp("result")
    table = pd.DataFrame({"=id": pd.Series(cells, dtype=object), "value": -0.5})
    write_result(Result("evaluate", {"rows": table}, {}), folder)
    assert load_result(folder).rows.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(("name", "text"), [("rows.tsv", "a\n1\n"), ("run.json", "{")])
def test_a_damaged_folder_names_the_file(tmp_path, name, text):
    write_result(Result("evaluate", {"rows": pd.DataFrame({"a": [1, 2]})}, {}), tmp_path)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} is missing or damaged"):
        load_result(tmp_path)


def test_an_interrupted_write_keeps_the_earlier_result(tmp_path):
    (tmp_path / "out").mkdir()
    write_result(Result("evaluate", {}, {"summary": "first"}), tmp_path / "out")
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out", force=True) as staged:
        (staged / "run.json").write_text("{")
        raise KeyboardInterrupt
    assert load_result(tmp_path / "out").record["summary"] == "first"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_carriage_return_does_not_split_a_row(tmp_path):
    write_result(Result("evaluate", {"rows": pd.DataFrame({"id": ["a\rb"], "n": 1})}, {}), tmp_path)
    assert load_result(tmp_path).rows["id"].tolist() == ["a b"]
