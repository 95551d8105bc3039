import pytest

from crossbiome import InputError
from crossbiome.reads.engine import schedule

pytest.importorskip("snakemake")


@pytest.fixture
def profile(tmp_path):
    def profile(text):
        (tmp_path / "config.yaml").write_text(text)
        return str(tmp_path)

    return profile


def test_a_local_profile_without_cores_gets_them(profile):
    options = ["--profile", profile("printshellcmds: true\n")]
    assert schedule(options, 3).options == ["--cores", "3", *options]


def test_the_profile_of_the_environment_is_seen(profile, monkeypatch):
    monkeypatch.setenv("SNAKEMAKE_PROFILE", profile("cores: 37\n"))
    assert schedule([], None).threads == 37


def test_a_cluster_is_not_limited_to_this_machines_cores(profile, monkeypatch):
    pytest.importorskip("snakemake_executor_plugin_cluster_generic")
    monkeypatch.setenv("SNAKEMAKE_PROFILE", profile("executor: cluster-generic\njobs: 50\n"))
    planned = schedule([], None)
    assert (planned.options, planned.threads, planned.assembly_mb) == ([], 8, 128_000)


def test_an_unknown_option_is_named():
    with pytest.raises(InputError, match="--no-such-option"):
        schedule(["--no-such-option"], None)
