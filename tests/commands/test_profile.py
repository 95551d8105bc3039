"""``profile``, ``index`` and ``simulate reads`` up to the first long step."""

import gzip
import re

import pytest

import crossbiome
from crossbiome.commands.index.options import IndexOptions
from crossbiome.io.fasta import read_fasta
from crossbiome.io.files import InputFile
from crossbiome.options.declaring import options_of
from crossbiome.reads.indexes import PROGRAMS
from tests.reads.support import require_tools


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return crossbiome.simulate("reads", samples=2, depth=500, out=".")


def test_simulated_reads_come_from_the_organisms_of_the_truth(study, tmp_path):
    genomes = {n: s for path in tmp_path.glob("*.fna") for n, s in read_fasta(InputFile.at(path))}
    first, second = (
        gzip.decompress((tmp_path / name).read_bytes()).decode().splitlines()[1::4]
        for name in study.samples.loc[0, ["fastq_1", "fastq_2"]]
    )
    # One read of each pair is on the forward strand.
    found = sum(
        a[:20] in genomes["hidden"] or b[:20] in genomes["hidden"]
        for a, b in zip(first, second, strict=True)
    )
    truth = study.truth.query("sample_id == 'c1_s01'").set_index("organism")["reads"]
    assert truth.sum() == len(first) == 500
    assert 0.9 * truth["hidden"] <= found <= truth["hidden"]
    assert set(study.taxonomy["id"]).isdisjoint({"hidden", "phage1"})


def test_the_disease_changes_only_the_hidden_organism(tmp_path):
    def shares(effect):
        result = crossbiome.simulate("reads", depth=1, effect=effect, out=tmp_path / str(effect))
        return result.truth.pivot(index="sample_id", columns="organism", values="share")

    null, planted = shares(1), shares(4)
    odds = [own.div(1 - own["hidden"], axis=0) for own in (null, planted)]
    ratios = odds[1] / odds[0]
    assert ratios.pop("hidden").tolist() == pytest.approx([1, 4] * 16)
    assert ratios.to_numpy() == pytest.approx(1)


def test_everything_missing_is_named_at_once(study, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (tmp_path / "reads/c2_s01_R2.fastq.gz").unlink()
    command = "profile samples.tsv --kraken nowhere --host reads --novel --hold-out cohort3"
    more = "--humann", "reads", "--out", "$out", "--snakemake", "--executor slurm"
    status, _, said = cli(*command.split(), *more)
    assert status == 1 and not (tmp_path / "$out").exists()
    for words in ("--kraken: nowhere", "--host: reads", "'fastp'", "'megahit'", "'cohort3'"):
        assert words in said
    for words in ("needs --phages", "misread the $", "Sample 'c2_s01': there is no file"):
        assert words in said
    assert "--threads must be at least 1" in cli(*command.split(), "--threads", 0)[2]


def test_the_choices_are_those_that_can_be_built():
    assert options_of(IndexOptions)[0].choices == tuple(PROGRAMS)


def test_index_names_everything_missing(study, cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, _, said = cli("index", "phages", "phages.fna", "more.fna")
    assert status == 1
    for words in ("--taxonomy", "--proteins", "'diamond'", "more.fna does not exist"):
        assert words in said


def test_index_names_sequences_without_a_lineage(study, cli, tmp_path):
    require_tools()
    status, _, said = cli("index", "kraken", "bacteria.fna", "host.fna", "--taxonomy=taxonomy.tsv")
    assert status == 1 and "no lineage for 1 sequence: 'host'" in said
    assert not (tmp_path / "kraken-index").exists()


def test_an_index_is_built_whatever_openmp_was_told(study, monkeypatch):
    require_tools()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    built = crossbiome.index("kraken", "bacteria.fna", taxonomy="taxonomy.tsv", threads=2)
    assert (built.folder / "hash.k2d").is_file()
    again = crossbiome.index(**built.record["options"], out="again")
    assert again.genomes.equals(built.genomes)
    assert not list(again.folder.glob(".crossbiome-*"))


def test_a_dry_run_lists_the_jobs_and_writes_nothing(study, cli, tmp_path):
    require_tools()
    assert cli("index", "kraken", "bacteria.fna", "--taxonomy", "taxonomy.tsv")[0] == 0
    status, printed, _ = cli(
        "profile", "samples.tsv", "--kraken", "kraken-index", "--novel", "--dry-run",
        "--snakemake", "--profile slurm",
    )  # fmt: skip
    assert status == 0 and not (tmp_path / "results").exists()
    assert re.search(r"assemble +2 +0", printed) and re.search(r"quantify +8 +0", printed)
