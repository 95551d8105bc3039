"""The Wilcoxon rank-sum test."""

from crossbiome.commands.differential.method import CohortValues, Method
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.wilcoxon import wilcoxon


class Wilcoxon(Method):
    title = "the Wilcoxon rank-sum test"
    effect = "log odds ratio of a higher value"
    in_blocks = True

    def test(self, cohort: CohortValues) -> Estimates:
        return wilcoxon(cohort.values, cohort.design, cohort.subject, allow_for_skew=True)


METHOD = Wilcoxon()
