"""One method on one term: each cohort's rows of the result, and the pooled ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.cohorts.pooling import Pooling, leave_cohorts_out, pool_cohorts
from crossbiome.cohorts.samples import by_cohort
from crossbiome.commands.differential.contrasts import Contrast
from crossbiome.commands.differential.methods import METHODS, Samples, Test
from crossbiome.data.study import Study
from crossbiome.data.units import Matrix, Units, dense
from crossbiome.execution.seeds import derive_seed
from crossbiome.execution.threads import thread_map
from crossbiome.stats.differential.estimates import CONSTANT, Estimates
from crossbiome.stats.differential.lefse import lda_scores, lefse
from crossbiome.stats.differential.two_part import joint_p
from crossbiome.stats.meta import POOLED
from crossbiome.stats.missing import UNMEASURED, missing_counts, missing_patterns
from crossbiome.stats.regression.linear import t_interval

ABSENT = "absent from the cohort, or not measured"
FILTERED = "below the prevalence filter"
_BLOCK_CELLS, _POOLED_AT_ONCE = 500_000, 20_000

Rows = dict[str, pd.DataFrame]
"""For each cohort and for ``pooled``, one row a feature."""


@dataclass(frozen=True, eq=False)
class Job:
    """A method with its input: ``values`` has the study's samples and the ``kept`` features.

    Each sample is multiplied by its ``factors``, if any, a block at a time: that saves a copy.
    """

    method: str
    values: Matrix
    factors: np.ndarray | None
    kept: np.ndarray
    sizes: np.ndarray | None
    scale: str
    pooling: Pooling
    seed: int

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values = dense(self.values[np.ix_(rows, columns)])
        return values if self.factors is None else values * self.factors[rows, None]


@dataclass(frozen=True, eq=False)
class Cohort:
    """The samples of one cohort that a test gets. ``design`` is the reason where there is none.

    ``members`` are positions among the samples of ``contrast``. ``apart`` is the cohort without the
    subjects that count in another one, if there are any.
    """

    name: str
    contrast: Contrast
    members: np.ndarray
    design: np.ndarray | str
    apart: "Cohort | None" = None

    @property
    def rows(self) -> np.ndarray:
        return self.contrast.rows[self.members]

    @property
    def case(self) -> np.ndarray:
        return self.contrast.case[self.members]

    @property
    def control(self) -> np.ndarray:
        return self.contrast.control[self.members]

    @property
    def testable(self) -> bool:
        return not isinstance(self.design, str)


def split_cohorts(study: Study, contrast: Contrast, job: Job) -> list[Cohort]:
    if METHODS[job.method].joint:
        contrast = contrast.joint or contrast

    def samples(rows: np.ndarray) -> Cohort:
        members = np.flatnonzero(np.isin(contrast.rows, rows))
        name = study.cohort[rows[0]] if len(rows) else ""
        if METHODS[job.method].one_per_subject:
            rng = np.random.default_rng(derive_seed(job.seed, "one per subject", name))
            shuffled = rng.permutation(members)
            first = np.unique(study.subject[contrast.rows[shuffled]], return_index=True)[1]
            members = np.sort(shuffled[first])
        return Cohort(name, contrast, members, contrast.within(members, study.subject))

    whole, independent = by_cohort(study, samples)
    return [
        cohort if part is cohort else replace(cohort, apart=part)
        for cohort, part in zip(whole.values(), independent, strict=True)
    ]


def poolable(cohorts: list[Cohort]) -> list[Cohort]:
    """The independent parts of the cohorts that allow a test; if none does, of them all."""
    parts = [cohort.apart or cohort for cohort in cohorts]
    return [part for part in parts if part.testable] or parts


def scan(study: Study, cohorts: list[Cohort], job: Job, *, stability: bool = True) -> Rows:
    """Test in each cohort and pool. At least one of the cohorts must be testable."""
    parts = {
        part: _scan_part(study, cohorts, job, test, stability)
        for part, test in METHODS[job.method].parts.items()
    }
    if len(parts) > 1:
        prevalence, abundance = parts["prevalence"], parts["abundance"]
        by_abundance = abundance[POOLED]["p"] < prevalence[POOLED]["p"].fillna(2)
        return {
            name: _stronger_part(prevalence.pop(name), abundance.pop(name), by_abundance)
            for name in list(prevalence)
        }
    return _with_lda_scores(parts[""], cohorts, job) if job.method == "lefse" else parts[""]


def _scan_part(study: Study, cohorts: list[Cohort], job: Job, test: Test, stability: bool) -> Rows:
    def estimate(cohort: Cohort) -> Estimates:
        return _estimate(study, cohort, job, test).among(job.kept, FILTERED)

    tested = poolable(cohorts)
    needed = list(dict.fromkeys([*cohorts, *tested]))
    # PyDESeq2 runs processes of its own.
    found = map(estimate, needed) if job.method == "deseq2" else thread_map(estimate, needed)
    estimates = dict(zip(needed, found, strict=True))
    sizes = {cohort: _measured(study, cohort) for cohort in needed}
    rows = {cohort.name: _rows(estimates[cohort], sizes[cohort]) for cohort in cohorts}
    fits = [estimates[cohort] for cohort in tested]
    names = [cohort.name for cohort in tested]

    def pool_run(start: int) -> pd.DataFrame:
        own = [fit.take(slice(start, start + _POOLED_AT_ONCE)) for fit in fits]
        table = pool_cohorts(own, job.pooling)
        return table.join(leave_cohorts_out(names, own, job.pooling)) if stability else table

    runs = map(pool_run, range(0, len(job.kept), _POOLED_AT_ONCE))
    pooled = pd.concat(runs, ignore_index=True)
    pooled["n"] = sum(sizes[cohort] * np.isfinite(estimates[cohort].p) for cohort in tested)
    reasons = np.array([fit.reason for fit in fits])
    telling = reasons[(reasons != ABSENT).argmax(axis=0), np.arange(len(pooled))]
    telling = np.where(telling == ABSENT, "absent from every tested cohort", telling)
    pooled["status"] = np.where(pooled["cohorts"] > 0, "", telling)
    return rows | {POOLED: pooled}


def _measured(study: Study, cohort: Cohort) -> np.ndarray | int:
    """How many of the cohort's samples have a value of each feature."""
    if study.dataset.units.is_abundance:
        return len(cohort.rows)
    return len(cohort.rows) - missing_counts(study.dataset.values, cohort.rows)


def _estimate(study: Study, cohort: Cohort, job: Job, test: Test) -> Estimates:
    """Each feature is tested in the samples that have a value of it."""
    width = job.values.shape[1]
    if isinstance(cohort.design, str):
        return Estimates.untested(width, cohort.design)
    estimates = Estimates.untested(width, UNMEASURED)
    for measured, columns in missing_patterns(job.values, cohort.rows):
        own = cohort
        if not measured.all():
            members = cohort.members[measured]
            own = replace(
                cohort, members=members, design=cohort.contrast.within(members, study.subject)
            )
        if not isinstance(own.design, str):
            estimates.put(columns, _test_columns(study, own.rows, own.design, columns, job, test))
    return estimates


def _test_columns(
    study: Study, rows: np.ndarray, design: np.ndarray, columns: np.ndarray, job: Job, test: Test
) -> Estimates:
    units = study.dataset.units

    def blocks(columns: np.ndarray) -> list[np.ndarray]:
        width = max(1, _BLOCK_CELLS // len(rows))
        return np.split(columns, range(width, len(columns), width))

    seen = np.concatenate([job.block(rows, run).any(axis=0) for run in blocks(columns)])
    unseen = CONSTANT if units is Units.UNBOUNDED else ABSENT
    if not seen.any():
        return Estimates.untested(len(seen), unseen)
    runs = blocks(columns[seen]) if METHODS[job.method].in_blocks else [columns[seen]]
    sizes = None if job.sizes is None else job.sizes[rows]

    def test_run(run: np.ndarray) -> Any:
        values, subject = job.block(rows, run), study.subject[rows]
        return test(Samples(values, design, subject, sizes, job.scale, units.is_abundance))

    found = thread_map(test_run, runs)
    return found[0].joined(found).among(seen, unseen)


def _rows(fit: Estimates, samples: np.ndarray | int) -> pd.DataFrame:
    low, high = t_interval(fit.effect, fit.se, fit.df)
    return pd.DataFrame(
        {
            "effect": fit.effect,
            "se": fit.se,
            "ci_low": low,
            "ci_high": high,
            "p": fit.p,
            "n": samples,
            "status": fit.reason,
        }
    )


def _stronger_part(
    prevalence: pd.DataFrame, abundance: pd.DataFrame, by_abundance: pd.Series
) -> pd.DataFrame:
    """The joint p-value, beside the estimate of the part that is stronger over all cohorts.

    So the estimates of a feature are all on one scale, and its pooled one is that of its cohorts.
    """
    rows = prevalence.mask(by_abundance, abundance, axis=0)
    rows["p"] = joint_p(prevalence["p"].to_numpy(), abundance["p"].to_numpy())
    names = np.array(["prevalence", "abundance", ""], dtype=object)  # one string for all rows
    rows["part"] = names[np.where(rows["p"].isna(), 2, by_abundance)]
    other_only = rows["p"].notna() & rows["effect"].isna()
    for reason in rows.loc[other_only & by_abundance, "status"].unique():
        own = other_only & by_abundance & (rows["status"] == reason)
        rows.loc[own, "status"] = f"p is of prevalence alone: {reason}"
    everywhere = other_only & ~by_abundance
    rows.loc[everywhere, "status"] = "p is of abundance alone: present in every sample"
    for part, source in ("prevalence", prevalence), ("abundance", abundance):
        for column in "effect", "se", "p":
            rows[f"{part}_{column}"] = source[column]
    return rows


def _with_lda_scores(ranked: Rows, cohorts: list[Cohort], job: Job) -> Rows:
    """LEfSe in each cohort; and over all of them, scores for what the pooled rank test finds."""
    tested = [cohort for cohort in cohorts if cohort.testable]
    kept = np.flatnonzero(job.kept)

    def scored(name: str, signed: np.ndarray) -> pd.DataFrame:
        rows = ranked[name].assign(effect=signed, se=np.nan, ci_low=np.nan, ci_high=np.nan)
        rows.loc[np.isnan(signed) & rows["p"].notna(), "status"] = "p is too large for a score"
        return rows.drop(columns=["tau2", "loo_effect_low", "loo_effect_high"], errors="ignore")

    def score_cohort(cohort: Cohort) -> pd.DataFrame:
        rng = np.random.default_rng(derive_seed(job.seed, "lefse", cohort.name))
        found = lefse(1e6 * dense(job.values[cohort.rows]), cohort.case.astype(int), rng)
        signed, p = np.full((2, len(job.kept)), np.nan)
        signed[kept], p[kept] = np.where(found.highest == 1, 1, -1) * found.score, found.p
        return scored(cohort.name, signed).assign(p=p)

    rows = ranked | dict(
        zip((cohort.name for cohort in tested), thread_map(score_cohort, tested), strict=True)
    )
    pooled, parts = ranked[POOLED], poolable(cohorts)
    if len(tested) == 1 and parts == tested:
        return rows | {POOLED: rows[tested[0].name].assign(cohorts=pooled["cohorts"])}
    passed = (pooled["p"] < 0.05).to_numpy()
    signed = np.full(len(passed), np.nan)
    if passed.any():
        values = job.values[np.concatenate([cohort.rows for cohort in parts])]
        classes = np.concatenate([cohort.case for cohort in parts]).astype(int)
        rng = np.random.default_rng(derive_seed(job.seed, "lefse", POOLED))
        scores = lda_scores(1e6 * dense(values[:, passed[kept]]), classes, rng)
        signed[passed] = np.sign(pooled["effect"][passed]) * scores
    return rows | {POOLED: scored(POOLED, signed)}
