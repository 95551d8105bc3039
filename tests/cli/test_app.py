import subprocess
import sys
from typing import get_args, get_type_hints

import pytest

import crossbiome
from crossbiome.cli.app import _COMMANDS


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"], ["search", "--help"]])
def test_help_loads_no_scientific_library(arguments):
    code = (
        "import sys; from crossbiome.cli.app import main; main(sys.argv[1:]); "
        "print({'numpy', 'pandas', 'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert "Usage" in done.stdout
    assert done.stdout.endswith("set()\n")


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_has_help_and_a_python_function(cli, command):
    status, printed, _ = cli(command, "--help")
    assert (status, f"crossbiome {command}" in printed) == (0, True)
    assert callable(getattr(crossbiome, command))


@pytest.mark.parametrize("command", sorted(set(_COMMANDS) - {"report", "simulate"}))
def test_help_lists_every_option_of_the_python_function(cli, command):
    hints = get_type_hints(getattr(crossbiome, command), localns={"ModelCard": object})
    (group,) = get_args(hints["options"])
    printed = cli(command, "--help")[1]
    assert not [
        name for name in group.__annotations__ if f"--{name.replace('_', '-')} " not in printed
    ]


def test_shared_options_are_explained(cli):
    assert "Taxonomic rank" in cli("train", "--help")[1]


def test_a_misspelt_keyword_is_not_swallowed():
    with pytest.raises(TypeError, match="Did you mean 'subject'"):
        crossbiome.evaluate("table.tsv", subjects="person")
