"""``profile`` and ``index`` lose no input, and take no failed step for finished."""

import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import crossbiome
from crossbiome import InputError
from crossbiome.io.output.workspace import WORKSPACE
from crossbiome.reads.taxa import Tree
from tests.reads.support import require_tools, stand_in


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    require_tools()
    home = tmp_path_factory.mktemp("built")
    toy = crossbiome.simulate("reads", cohorts=1, samples=1, depth=200, out=home / "toy").folder
    for kind in ("centrifuge", "kraken"):
        crossbiome.index(kind, toy / "bacteria.fna", taxonomy=toy / "taxonomy.tsv", out=home / kind)
    crossbiome.index("host", toy / "host.fna", out=home / "host")
    return home


@pytest.fixture(autouse=True)
def _in_a_copy(built, tmp_path, monkeypatch):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def files():
    return {path: path.stat().st_mtime_ns for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "profile toy/samples.tsv --centrifuge centrifuge --out centrifuge",
        "profile toy/samples.tsv --centrifuge centrifuge/index --out link",
        "profile toy/samples.tsv --centrifuge link/index.1.cf --out centrifuge",
        "profile toy/samples.tsv --kraken kraken --host host/index --out host",
        "profile elsewhere.csv --kraken kraken --out toy",
        "index host toy/host.fna --out toy",
        "index host toy --out toy",
        "index kraken genome.fna --taxdump kraken/taxonomy --out kraken",
        "simulate reads --hidden toy/hidden.fna --out toy",
    ],
)
def test_force_replaces_no_input(cli, command):
    Path("link").symlink_to("centrifuge")
    Path("elsewhere.csv").write_text("sample_id,fastq_1\na,toy/reads/c1_s01_R1.fastq.gz\n")
    shutil.copy("toy/bacteria.fna", "genome.fna")
    before = files()
    status, _, said = cli(*command.split(), "--force")
    assert status == 1 and "would replace" in said
    assert files() == before


def test_the_work_folder_takes_nothing_of_the_users():
    work = Path("out", WORKSPACE)
    work.parent.mkdir()
    work.symlink_to("../toy")
    with pytest.raises(InputError, match="holds files of yours"):
        crossbiome.profile("toy/samples.tsv", kraken="kraken", out="out")
    (work / "run.lock").touch()
    with pytest.raises(InputError, match="among this run's work files"):
        crossbiome.profile("toy/samples.tsv", kraken="kraken", out="out")


@pytest.mark.parametrize(
    "name",
    [
        *(f"centrifuge/index.{part}.cf" for part in "123"),
        *(f"host/index.{part}.bt2" for part in ("1", "2", "3", "4", "rev.2")),
        "kraken/hash.k2d",
        "kraken/taxo.k2d",
    ],
)
def test_an_index_that_is_cut_short_is_refused_at_once(name):
    os.truncate(name, Path(name).stat().st_size - 3)
    with pytest.raises(InputError, match="cut short"):
        databases = {kind: kind for kind in ("centrifuge", "kraken", "host")}
        crossbiome.profile("toy/samples.tsv", **databases, dry_run=True)


def test_centrifuges_taxonomy_is_read_as_its_own_tool_reads_it(tmp_path):
    for option, name in (("--taxonomy-tree", "nodes.dmp"), ("--name-table", "names.dmp")):
        command = ["centrifuge-inspect", option, "centrifuge/index"]
        Path(name).write_bytes(subprocess.check_output(command))
    path = Path("centrifuge/index.3.cf")
    ours, theirs = Tree.of_centrifuge(path), Tree.read(tmp_path)
    assert list(map(ours.lineage, ours.nodes)) == list(map(theirs.lineage, theirs.nodes))
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(InputError, match="cut short"):
            Tree.of_centrifuge(path)


def test_a_builder_that_wrote_too_little_leaves_no_index():
    script = f'{shutil.which("bowtie2-build")} "$@"; truncate -s 100 index.4.bt2'
    stand_in(Path("bin"), "bowtie2-build", script)
    with pytest.raises(InputError, match="not written whole"):
        crossbiome.index("host", "toy/host.fna", out="new")
    assert not Path("new").exists()


def test_a_classifier_that_stops_early_is_run_again():
    stand_in(Path("bin"), "centrifuge", f'{shutil.which("centrifuge")} "$@" | sed 50,\\$d')
    with pytest.raises(InputError, match=r"step centrifuge: .*holds 48 reads"):
        crossbiome.profile("toy/samples.tsv", centrifuge="centrifuge", out="out")
    assert [path.parts[2] for path in Path("out").glob("*/*/*/done")] == ["clean"]
    Path("bin/centrifuge").unlink()
    result = crossbiome.profile("toy/samples.tsv", centrifuge="centrifuge", out="out")
    assert result.accounting["known"].item() > 100


def test_reads_that_fit_two_species_count_for_their_genus():
    first, second = Path("toy/bacteria.fna").read_text().split(">")[1::4]
    first, second = ("".join(own.splitlines()[1:])[:9000] for own in (first, second))
    twin = first[:6000] + first[:5999:-1]
    Path("three.fna").write_text(f">a\n{first}\n>b\n{twin}\n>c\n{second}\n")
    species = {"a": "g__A;s__A one", "b": "g__A;s__A two", "c": "g__C;s__C one"}
    Path("t.tsv").write_text("".join(f"{n}\td__Bacteria;{own}\n" for n, own in species.items()))
    reads = [own[start : start + 80] for own in (first, second) for start in range(0, 8000, 80)]
    Path("a.fq").write_text("".join(f"@r\n{read}\n+\n{'F' * 80}\n" for read in reads))
    database = crossbiome.index("kraken", "three.fna", taxonomy="t.tsv").folder
    sheet = pd.DataFrame({"sample_id": ["a"], "fastq_1": ["a.fq"]})
    crossbiome.profile(sheet, kraken=database, out="out")
    genera = crossbiome.load_dataset("out/kraken.tsv", level="genus")
    assert genera.values.tolist() == [[100, 100]]
    assert crossbiome.load_dataset("out/kraken.tsv").values.tolist() == [[25, 100]]
