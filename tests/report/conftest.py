import numpy as np
import pandas as pd
import pytest

import crossbiome


@pytest.fixture(scope="session")
def evaluated(tmp_path_factory):
    """``evaluated(cohort names, ...)`` is the folder of a small, real ``evaluate`` result."""

    def run(cohorts, *, one_class=(), features=("Alpha", "Beta"), case="ill", **options):
        generator = np.random.default_rng(0)
        names = [*features, *(f"Taxon {number}" for number in range(22))]
        sheet = pd.DataFrame({"study": np.repeat(cohorts, 24)})
        sheet.index = [f"<i>{number}</i>" for number in range(len(sheet))]
        ill = (np.arange(len(sheet)) % 2 == 1) & ~sheet["study"].isin(one_class)
        sheet["state"] = np.where(ill, case, "control")
        sheet.iloc[0, 1] = "<s>unsure</s>"
        values = generator.lognormal(0, 1, (len(sheet), len(names)))
        values[:, : len(features)] *= 1 + 2 * ill.to_numpy()[:, None]
        table = pd.DataFrame(values / values.sum(axis=1, keepdims=True), sheet.index, names)
        out = tmp_path_factory.mktemp("result")
        crossbiome.evaluate(
            table, sheet, outcome="state", case=case, control="control", threads=1, out=out,
            cohort="study" if len(cohorts) > 1 else None, **options,
        )  # fmt: skip
        return out

    return run
