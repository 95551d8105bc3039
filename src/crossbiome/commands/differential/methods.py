"""The methods of `differential`: what each needs, and how it is called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crossbiome.data.units import Matrix
from crossbiome.stats.differential import ancombc, maaslin2, two_part
from crossbiome.stats.differential.deseq2 import deseq2
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.metagenomeseq import metagenomeseq
from crossbiome.stats.differential.ttest import ttest
from crossbiome.stats.differential.wilcoxon import wilcoxon


@dataclass(frozen=True, eq=False)
class Samples:
    """One cohort as a test sees it.

    ``sizes`` are the size factors that the user chose, if any. ``shares`` says whether the values
    are parts of a whole.
    """

    values: np.ndarray
    design: np.ndarray
    subject: np.ndarray
    sizes: np.ndarray | None
    scale: str
    shares: bool


Test = Callable[[Samples], Estimates | two_part.FoldChanges]
"""Of a block of features. What it returns has ``joined``, which makes the tests of all blocks."""


@dataclass(frozen=True)
class Method:
    """A way to test every feature.

    Attributes
    ----------
    title, effect
        What it is and what it estimates, for readers.
    parts
        Its tests by name; the name is empty where there is one.
    needs
        ``counts``, ``abundances``, ``absences`` (zero is absence, as in concentrations too), or
        ``numbers`` of any kind.
    scale
        The default of ``--transform``; None where that does not apply.
    normalises_itself
        ``--normalise`` does not apply.
    two_groups_only
        It takes neither covariates nor a numeric outcome.
    one_per_subject
        It has no model of repeated samples, so it is given one sample of each subject.
    joint
        As in its original, over two classes share one model. Otherwise they meet in pairs.
    in_blocks
        It can be given a few features at a time.
    evens_depth
        Where sequencing depth goes with the outcome, it is given thinned counts.
    own_filter
        Which features its authors test by default.
    caveat
        A warning for whoever uses it on abundances.
    """

    title: str
    effect: str
    parts: dict[str, Test]
    needs: Literal["counts", "abundances", "absences", "numbers"] = "numbers"
    scale: str | None = None
    normalises_itself: bool = False
    two_groups_only: bool = False
    one_per_subject: bool = False
    joint: bool = False
    in_blocks: bool = False
    evens_depth: bool = False
    own_filter: Callable[[Matrix], np.ndarray] | None = None
    caveat: str = ""


def _ranks(s: Samples) -> Estimates:
    return wilcoxon(s.values, s.design, s.subject, allow_for_skew=True)


def _fold_changes(s: Samples) -> Estimates | two_part.FoldChanges:
    """A concentration does not move because others do, so it is tested by itself."""
    changes = two_part.FoldChanges.of(s.values, s.design, s.subject)
    return changes if s.shares else changes.tests()


METHODS = {
    "two-part": Method(
        "a two-part test of prevalence and abundance",
        "log odds ratio or log2 fold change",
        {
            "prevalence": lambda s: two_part.prevalence_test(s.values, s.design, s.subject),
            "abundance": _fold_changes,
        },
        needs="absences",
        in_blocks=True,
        evens_depth=True,
    ),
    "wilcoxon": Method(
        "the Wilcoxon rank-sum test",
        "log odds ratio of a higher value",
        {"": _ranks},
        in_blocks=True,
    ),
    "wilcoxon-blocked": Method(
        "the Wilcoxon test blocked by cohort",
        "log odds ratio of a higher value",
        {"": _ranks},
        in_blocks=True,
    ),
    "ttest": Method(
        "the t-test",
        "difference in means",
        {"": lambda s: ttest(maaslin2.rescale(s.values, s.scale), s.design, s.subject)},
        scale="none",
        in_blocks=True,
        caveat="The t-test fits skewed, sparse abundances badly: where one group is small, it "
        "reports markers even for shuffled labels. Confirm its findings with another method.",
    ),
    "maaslin2": Method(
        "MaAsLin 2's linear model",
        "difference in means",
        {"": lambda s: maaslin2.maaslin2(s.values, s.design, s.subject, scale=s.scale)},
        needs="absences",
        scale="log",
        joint=True,
        in_blocks=True,
        own_filter=maaslin2.common_enough,
    ),
    # LEfSe's scores have no standard error, so its rank test is pooled, and scores come after.
    "lefse": Method(
        "LEfSe",
        "signed log10 LDA score",
        {"": _ranks},
        needs="abundances",
        normalises_itself=True,
        two_groups_only=True,
        one_per_subject=True,
        in_blocks=True,
    ),
    "ancombc": Method(
        "ANCOM-BC",
        "log fold change",
        {"": lambda s: ancombc.ancombc(s.values, s.design, s.subject)},
        needs="counts",
        normalises_itself=True,
        joint=True,
        own_filter=ancombc.common_enough,
    ),
    "ancombc2": Method(
        "ANCOM-BC2",
        "log fold change where present",
        {"": lambda s: ancombc.ancombc2(s.values, s.design)},
        needs="counts",
        normalises_itself=True,
        one_per_subject=True,
        own_filter=ancombc.common_enough,
        caveat="ANCOM-BC2's standard errors are far too small for features with many zeros: it "
        "reports markers even for shuffled labels. Confirm its findings with another method.",
    ),
    "metagenomeseq": Method(
        "metagenomeSeq",
        "log fold change",
        {"": lambda s: metagenomeseq(s.values, s.design[:, -1])},
        needs="counts",
        normalises_itself=True,
        two_groups_only=True,
        one_per_subject=True,
    ),
    "deseq2": Method(
        "DESeq2",
        "log2 fold change",
        {"": lambda s: deseq2(s.values, s.design, s.sizes)},
        needs="counts",
        one_per_subject=True,
        joint=True,
        caveat="DESeq2's model fits sparse counts badly: on microbiome tables it reports markers "
        "even for shuffled labels. Confirm its findings with another method.",
    ),
}
