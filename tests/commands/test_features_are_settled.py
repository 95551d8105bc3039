"""No option but those for reading changes which features a command reads."""

from contextlib import suppress
from inspect import Parameter, getmodule, signature
from typing import get_args

import numpy as np
import pytest

import crossbiome
from crossbiome import COMMANDS
from crossbiome.commands import simulate_cohorts, simulate_genotypes, simulate_series
from crossbiome.io.tables.table_loader import TableLoader
from crossbiome.old_options import ReadOptions
from tests.genetics.scan_data import population, write_vcf
from tests.one_table import CLINICAL, TAXA, clinical, counts

SIMULATORS = [simulate_cohorts.cohorts, simulate_genotypes.genotypes, simulate_series.series]
FUNCTIONS = {name: getattr(crossbiome, name) for name in COMMANDS} | {
    f"simulate {function.__name__}": function for function in SIMULATORS
}
READERS = [name for name, work in FUNCTIONS.items() if "table" in signature(work).parameters]
USUAL = {"outcome": "diagnosis", "time": "visit", "terms": "diagnosis", "subject": "patient"}


class Read(BaseException):
    """Ends a command as soon as it has read its table."""


def _group(work, annotation):
    if isinstance(annotation, str):
        annotation = eval(annotation, vars(getmodule(work)))
    return get_args(annotation)[0]


def declared(work):
    """A command's options and their types."""
    found = {}
    for name, parameter in signature(work).parameters.items():
        if parameter.kind is Parameter.KEYWORD_ONLY:
            found[name] = parameter.annotation
        elif parameter.kind is Parameter.VAR_KEYWORD:
            found |= _group(work, parameter.annotation).__annotations__
    return found


def values_for(kind, random):
    kinds = get_args(kind) or (kind,)
    if str in kinds:
        return ["none", "stage", str(random.choice(CLINICAL)), str(random.choice(TAXA))]
    return [value for own, value in ((bool, True), (int, 2), (float, 0.2)) if own in kinds]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-table")
    table = clinical().join(counts())
    table = table.assign(
        diagnosis=["ill", "well"] * 15, stage=range(30), visit=1, patient=range(30)
    )
    table.to_csv(path := folder / "one.tsv", sep="\t")
    calls, variants, *_ = population(len(table), 2100, siblings=0)
    write_vcf(folder / "calls.vcf", calls, variants, table.index)
    crossbiome.train(path, outcome="diagnosis", case="ill", model="forest:5", out=folder / "model")
    return {
        "table": path,
        "second": path,
        "genotypes": folder / "calls.vcf",
        "model": folder / "model",
    }


@pytest.mark.parametrize("name", READERS)
def test_no_other_option_changes_the_features(name, inputs, tmp_path, monkeypatch):
    if name == "gwas":
        pytest.importorskip("cyvcf2")
    run, work = TableLoader.run, FUNCTIONS[name]

    def stop(*arguments):
        raise Read(list(run(*arguments).features))

    def features(**options):
        with suppress(crossbiome.InputError):  # the value was refused before any reading
            try:
                work(**given | options)
            except Read as read:
                return read.args[0]
        return None

    monkeypatch.setattr(TableLoader, "run", stop)
    monkeypatch.chdir(tmp_path)
    options, random = declared(work), np.random.default_rng(0)
    given = {
        k: v for k, v in inputs.items() if k in signature(work).parameters and k not in options
    }
    given |= {option: value for option, value in USUAL.items() if option in options}
    if name == "simulate cohorts":
        given |= {"control": "well"}
    assert features() == TAXA
    reached = 0
    for option in sorted(options.keys() - ReadOptions.__annotations__.keys()):
        for value in values_for(options[option], random):
            found = features(**{option: value})
            assert found in (TAXA, None), (option, value)
            reached += found is not None
    assert reached >= 4
