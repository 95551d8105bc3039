"""What each release of MetaPhlAn and HUMAnN is given. Stand-ins only tell their versions."""

import os

import pytest

from crossbiome import InputError
from crossbiome.io.files import InputFile
from crossbiome.io.sheets.sheet import read_sheets
from crossbiome.reads import checks
from crossbiome.reads.plan import plan_run
from tests.reads.support import fastq, require_tools, stand_in

PATHWAYS = (
    "metacyc_reactions_level4ec_only.uniref.bz2",
    "metacyc_pathways_structured_filtered_v24_subreactions",
)


def touch(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).touch()
    return folder


@pytest.fixture
def planned(tmp_path, monkeypatch):
    require_tools()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(checks, "require_intact", lambda *_: None)
    (tmp_path / "a.fq").write_bytes(fastq(2))
    sheet = read_sheets(InputFile.holding("s.csv", b"sample_id,fastq_1\na,a.fq\n"), "s")[0]

    def planned(program, version, **wanted):
        stand_in(tmp_path, program, f"echo '{version}'")
        options = {"cohort": None, "novel": False, "hold_out": [], "problems": []}
        run = checks.check_run(sheet, tmp_path, wanted, check_destination=list, **options)
        plan = plan_run(run, least_bin=1, seed=0)
        return plan.of[program]["a"].facts["options"], {os.path.split(n)[1] for n in plan.links}

    return planned


def test_metaphlan(planned, tmp_path):
    parts = ("1", "2", "3", "4", "rev.1", "rev.2")
    folder = touch(tmp_path / "db", "mpa.pkl", *(f"mpa.{part}.bt2l" for part in parts))

    def of(version):
        return planned("metaphlan", f"MetaPhlAn version {version} (4 Jun 2025)", metaphlan=folder)

    assert of("4.1.1")[0] == "--unclassified_estimation"
    assert of("4.2.5")[0] == ""
    with pytest.raises(InputError, match=r"lacks 'mpa_VSG\.fna'"):
        of("4.2.2")
    touch(folder, "mpa_VSG.fna", "mpa_VINFO.csv")
    assert of("4.2.2")[1] > {"mpa_VSG.fna", "mpa_VINFO.csv"}


@pytest.mark.parametrize("utility", ["utility_mapping", "configured"])
def test_humann(planned, tmp_path, utility):
    stand_in(tmp_path, "humann_config", f"echo 'a : utility_mapping = {tmp_path}/configured'")
    wanted = {
        "humann": touch(tmp_path / "uniref", "proteins.dmnd"),
        "phages": touch(tmp_path / "phages", "i.1.cf", "i.2.cf", "i.3.cf", "genomes.tsv"),
    }
    assert planned("humann", "humann v3.9", **wanted)[0] == ""
    with pytest.raises(InputError, match="--download utility_mapping full"):
        planned("humann", "humann v4.0.0.alpha.2", **wanted)
    touch(tmp_path / utility, *PATHWAYS)
    options, linked = planned("humann", "humann v4.0.0.alpha.2", **wanted)
    assert "--count-normalization 'Adjusted RPKs'" in options and linked > set(PATHWAYS)
