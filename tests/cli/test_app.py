import os
import subprocess
import sys
from importlib import import_module
from inspect import signature
from typing import get_args, get_type_hints

import pytest

import crossbiome
from crossbiome import COMMANDS


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"], ["search", "--help"]])
def test_help_loads_no_scientific_library(arguments):
    code = (
        "import sys; from crossbiome.cli import main; main(sys.argv[1:]); "
        "print({'numpy', 'pandas', 'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert "Usage" in done.stdout
    assert done.stdout.endswith("set()\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_a_python_function(cli, command):
    status, printed, _ = cli(command, "--help")
    assert (status, f"crossbiome {command}" in printed) == (0, True)
    assert callable(getattr(crossbiome, command))


@pytest.mark.parametrize("command", [])
def test_help_lists_every_option_of_the_python_function(cli, command):
    function = getattr(import_module(f"crossbiome.commands.{command}"), command)
    hints = get_type_hints(function, localns={"ModelCard": object})
    parameters = signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.name != "second_options"]
    names += get_args(hints["options"])[0].__annotations__ if "options" in hints else []
    printed = cli(command, "--help")[1]
    assert not [name for name in names if f"--{name.replace('_', '-')} " not in printed]


def test_shared_options_are_explained(cli):
    assert "Taxonomic rank" in cli("train", "--help")[1]


def test_a_misspelt_keyword_is_not_swallowed():
    with pytest.raises(TypeError, match="Did you mean 'subject'"):
        crossbiome.evaluate("table.tsv", subjects="person")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("crossbiome div", "diversity"), ("crossbiome gwas --covariate-f", "--covariate-file"),
     ("crossbiome simulate gen", "genotypes")],
)  # fmt: skip
def test_completion_in_bash(completion_script, typed, offered):
    words = f"COMP_LINE='{typed}'; COMP_POINT={len(typed)}; COMP_WORDS=({typed})"
    complete = "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); $(complete -p crossbiome | grep -o '_\\w*')"
    code = f'source "$1"; {words}; {complete}; echo "${{COMPREPLY[@]}}"'
    done = subprocess.run(
        ["bash", "-c", code, "-", completion_script], capture_output=True, text=True
    )
    assert done.stdout.split() == [offered]


@pytest.fixture(scope="module")
def completion_script(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    command = [sys.executable, "-m", "crossbiome", "--install-completion", "--shell", "bash"]
    subprocess.run(command, env=os.environ | {"HOME": str(home)}, check=True)
    return home / ".local/share/bash-completion/completions/crossbiome"
