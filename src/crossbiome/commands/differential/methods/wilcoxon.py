"""The Wilcoxon rank-sum test."""

from crossbiome.commands.differential.method import CohortValues, Method
from crossbiome.data.units import Units
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.robust import RobustFit
from crossbiome.stats.differential.wilcoxon import robust_wilcoxon, wilcoxon


class Wilcoxon(Method):
    title = "the Wilcoxon rank-sum test"
    effect = "log odds ratio of a higher value"
    in_blocks = True

    def test(self, cohort: CohortValues) -> Estimates | RobustFit:
        # Where it is the default it must hold in any design; elsewhere it is the published test.
        if cohort.units is Units.UNBOUNDED:
            return robust_wilcoxon(cohort.values, cohort.design, cohort.subject)
        return wilcoxon(cohort.values, cohort.design, cohort.subject, allow_for_skew=True)

    def describe(self, units: Units) -> str:
        if units is Units.UNBOUNDED:
            return "The rank test's variance was raised where groups scattered unequally."
        return ""


METHOD = Wilcoxon()
