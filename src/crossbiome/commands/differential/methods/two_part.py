"""The default: presence, and abundance where present, tested apart and then joined."""

import numpy as np
import pandas as pd

from crossbiome.cohorts.rows import Rows
from crossbiome.commands.differential.method import CohortValues, Method
from crossbiome.commands.differential.scan import FeatureScan
from crossbiome.data.units import Units
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.two_part import FoldChanges, joint_p, prevalence_test
from crossbiome.stats.meta import POOLED


class TwoPart(Method):
    title = "a two-part test of prevalence and abundance"
    effect = "log odds ratio or log2 fold change"
    needs = "absences"
    in_blocks = evens_depth = noisy_errors = True

    def rows(self, scan: FeatureScan) -> Rows:
        prevalence, abundance = scan.rows(_prevalence), scan.rows(_abundance)
        by_abundance = abundance[POOLED]["p"] < prevalence[POOLED]["p"].fillna(2)
        return {
            name: _stronger_part(prevalence.pop(name), abundance.pop(name), by_abundance)
            for name in list(prevalence)
        }

    def describe(self, units: Units) -> str:
        amount = "log concentration where detected"
        if units.is_abundance:
            amount = "log abundance where present, whose effects were centred on the median feature"
        return f"The two-part test joins a score test of presence with a linear model of {amount}."


def _prevalence(cohort: CohortValues) -> Estimates:
    return prevalence_test(cohort.values, cohort.design, cohort.subject)


def _abundance(cohort: CohortValues) -> Estimates | FoldChanges:
    """A concentration does not move because others do, so it is tested by itself."""
    changes = FoldChanges.of(cohort.values, cohort.design, cohort.subject)
    return changes if cohort.shares else changes.tests()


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
        chosen = other_only & by_abundance & (rows["status"] == reason)
        rows.loc[chosen, "status"] = f"p is of prevalence alone: {reason}"
    everywhere = other_only & ~by_abundance
    rows.loc[everywhere, "status"] = "p is of abundance alone: present in every sample"
    for part, source in ("prevalence", prevalence), ("abundance", abundance):
        for column in "effect", "se", "p":
            rows[f"{part}_{column}"] = source[column]
    return rows


METHOD = TwoPart()
