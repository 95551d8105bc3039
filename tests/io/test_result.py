from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossbiome import InputError, Result, load_result
from crossbiome.io.output.atomic import check_file_target, check_folder_target, new_folder
from crossbiome.io.output.result import write_result

CELLS = st.sampled_from(["007", "NA", "1e5", "-1", "=1+1", "'=x", "@a"]) | st.text(
    "a1'\"=+-\t\n, é"
)


def save(folder, summary, *tables):
    with new_folder(folder, force=True) as staged:
        frames = dict.fromkeys(tables, pd.DataFrame({"of": [summary]}))
        write_result(Result("evaluate", frames, {"summary": summary}), staged)
        (staged / "figures").mkdir()
        (staged / f"figures/{summary}.svg").write_text(summary)


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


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
    save(tmp_path / "out", "first")
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out", force=True) as staged:
        (staged / "run.json").write_text("{")
        raise KeyboardInterrupt
    assert load_result(tmp_path / "out").record["summary"] == "first"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_carriage_return_does_not_split_a_row(tmp_path):
    write_result(Result("evaluate", {"rows": pd.DataFrame({"id": ["a\rb"], "n": 1})}, {}), tmp_path)
    assert load_result(tmp_path).rows["id"].tolist() == ["a b"]


def test_force_replaces_the_result_and_keeps_what_the_user_added(tmp_path):
    save(tmp_path, "first", "old")
    (tmp_path / "paper").mkdir()
    for name in ("notes.txt", "figures/mine.svg", "paper/draft.md", "new.tsv"):
        (tmp_path / name).write_text("mine")
    save(tmp_path, "second", "new")
    save(tmp_path, "third", "new")
    found = contents(tmp_path)
    mine = {name for name, text in found.items() if text == "mine"}
    assert mine == {"notes.txt", "figures/mine.svg", "paper/draft.md", "new.yours.tsv"}
    assert set(found) - mine == {"run.json", "new.tsv", "figures/third.svg"}


@pytest.mark.parametrize("marker", ["{", "[]", '{"program": "another"}'])
def test_force_spares_a_folder_with_a_foreign_marker(tmp_path, marker):
    (tmp_path / "run.json").write_text(marker)
    with pytest.raises(InputError, match="no crossbiome result"):
        save(tmp_path, "first")
    assert contents(tmp_path) == {"run.json": marker}


def test_the_working_folder_can_take_the_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path(), "first")
    assert load_result(".").record == {"summary": "first"}


@pytest.mark.parametrize("moves", range(7))
def test_an_interrupted_exchange_is_undone(tmp_path, monkeypatch, moves):
    save(tmp_path, "first", "old")
    (tmp_path / "new.tsv").write_text("mine")
    before, rename, count = contents(tmp_path), Path.rename, iter(range(100))

    def interrupted(source, target):
        if next(count) == moves:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, "second", "new")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("check", [check_file_target, check_folder_target])
def test_an_unwritable_place_is_refused_beforehand(tmp_path, monkeypatch, check):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is a file"):
        check(tmp_path / "file/deeper/out", force=True)
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    with pytest.raises(InputError, match="is read-only"):
        check(tmp_path / "deeper/out", force=True)
