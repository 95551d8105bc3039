"""Runs that are killed while they write, or that write to one place at once."""

import os
import signal
import threading
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import pytest

from crossbiome import InputError, load_result
from crossbiome.io.output.atomic import new_file, new_folder
from crossbiome.io.output.scratch import scratch_for
from tests.io.test_result import contents, save


def killed(number, method, calls, work):
    """Do the work in a process that gets a signal after so many calls of a method of Path."""

    def run():
        original, made = getattr(Path, method), count(1)

        def fatal(*arguments, **keywords):
            value = original(*arguments, **keywords)
            if next(made) == calls:
                os.kill(os.getpid(), number)
            return value

        setattr(Path, method, fatal)
        work()

    process = get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode == -number


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("renames", range(1, 9))
def test_a_kill_in_the_swap_leaves_one_whole_result(tmp_path, number, renames):
    save(tmp_path, "first", "old")
    (tmp_path / "new.tsv").write_text("mine")
    before = contents(tmp_path)
    killed(number, "rename", renames, lambda: save(tmp_path, "second", "new"))
    if number == signal.SIGTERM:
        assert not list(tmp_path.glob(".*"))
    assert load_result(tmp_path).record["summary"] == ("second" if renames == 8 else "first")
    assert renames == 8 or contents(tmp_path) == before
    assert not list(tmp_path.glob(".*"))


def test_the_next_run_clears_what_killed_ones_left(tmp_path):
    def write():
        with new_file(tmp_path / "file", force=True) as staged:
            staged.write_text("whole")

    for work in (write, lambda: save(tmp_path / "folder", "first")):
        for _ in range(2):
            killed(signal.SIGKILL, "write_text", 1, work)
        work()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_run_waits_its_turn(tmp_path, caplog, exists):
    out = tmp_path / "out"
    if exists:
        save(out, "earlier")
    second = threading.Thread(target=save, args=(out, "second", "b"))
    with new_folder(out, force=True) as staged:
        second.start()
        while second.is_alive() and "Waiting" not in caplog.text:
            second.join(0.01)
        assert second.is_alive()
        (staged / "run.json").write_text("{}")
        (staged / "a.tsv").touch()
    second.join()
    assert set(contents(tmp_path)) == {"out/run.json", "out/b.tsv", "out/figures/second.svg"}


def test_a_list_of_moves_cannot_reach_outside_its_folder(tmp_path):
    out = tmp_path / "out"
    save(out, "first")
    (tmp_path / "mine").touch()
    scratch_for(out, out).mkdir()
    moves = '[["taken", "../mine"], ["run.json", "x"]]'
    (scratch_for(out, out) / ".moves.json").write_text(moves)
    with pytest.raises(InputError, match="cannot be undone"):
        load_result(out)
    assert (tmp_path / "mine").exists()
