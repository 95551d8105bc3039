"""The examples of docs/architecture.md that extend the source, applied to a copy of it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import crossbiome
from tests.cohorts import ARGUMENTS, small_study, write_study

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """Runs a command of the extended copy on a small study, and gives its result."""
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(ROOT / "src/crossbiome", folder / "crossbiome")
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    for language, name, text in re.findall(r'```(\w+) title="(.*?)"\n(.*?)```', page, re.DOTALL):
        path = package / name
        if language == "python":
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        else:  # a line for a list, whose first entry is indented in the same way
            first = re.search(r'^    (from crossbiome|"two-part",)', path.read_text(), re.MULTILINE)
            path.write_text(first.string[: first.start()] + text + first.string[first.start() :])
    inputs = write_study(folder, *small_study())

    def run(command, *options):
        words = [sys.executable, "-m", "crossbiome", command, *inputs, *options, "--out", command]
        subprocess.run(words, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, check=True)
        return crossbiome.load_result(folder / command)

    return run


def test_a_command_is_one_folder_and_one_line(extended):
    result = extended("census", "--cohort", "study", "--least", "35")
    assert result.sizes["samples"].tolist() == [40, 36]
    assert result.record["options"]["least"] == 35


def test_a_differential_method_is_two_files(extended):
    results = extended("differential", *ARGUMENTS, "--method", "sqrt").results
    assert set(results["method"]) == {"sqrt"}
    assert results.query("cohort == 'pooled'")["significant"].any()
