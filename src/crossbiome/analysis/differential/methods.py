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
    """One cohort as a test sees it. ``sizes`` are the size factors that the user chose, if any."""

    values: np.ndarray
    design: np.ndarray
    subject: np.ndarray
    sizes: np.ndarray | None
    scale: str


Test = Callable[[Samples], Estimates]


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
        ``counts``, ``abundances`` (zero is absence), or ``numbers`` of any kind.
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
    featurewise
        A feature's result does not depend on the other features.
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
    needs: Literal["counts", "abundances", "numbers"] = "numbers"
    scale: str | None = None
    normalises_itself: bool = False
    two_groups_only: bool = False
    one_per_subject: bool = False
    joint: bool = False
    featurewise: bool = False
    evens_depth: bool = False
    own_filter: Callable[[Matrix], np.ndarray] | None = None
    caveat: str = ""


def _ranks(s: Samples) -> Estimates:
    return wilcoxon(s.values, s.design, s.subject, allow_for_skew=True)


METHODS = {
    "two-part": Method(
        "a two-part test of prevalence and abundance", "log odds ratio or log2 fold change",
        {
            "prevalence": lambda s: two_part.prevalence_test(s.values, s.design, s.subject),
            "abundance": lambda s: two_part.abundance_test(s.values, s.design, s.subject),
        },
        needs="abundances", evens_depth=True,
    ),
    "wilcoxon": Method(
        "the Wilcoxon rank-sum test", "log odds ratio of a higher value", {"": _ranks},
        featurewise=True,
    ),
    "wilcoxon-blocked": Method(
        "the Wilcoxon test blocked by cohort", "log odds ratio of a higher value", {"": _ranks},
        featurewise=True,
    ),
    "ttest": Method(
        "the t-test", "difference in means",
        {"": lambda s: ttest(maaslin2.rescale(s.values, s.scale), s.design, s.subject)},
        scale="none", featurewise=True,
        caveat="The t-test fits skewed, sparse abundances badly: where one group is small, it "
        "reports markers even for shuffled labels. Confirm its findings with another method.",
    ),
    "maaslin2": Method(
        "MaAsLin 2's linear model", "difference in means",
        {"": lambda s: maaslin2.maaslin2(s.values, s.design, s.subject, scale=s.scale)},
        needs="abundances", scale="log", joint=True, featurewise=True,
        own_filter=maaslin2.common_enough,
    ),
    # LEfSe's scores have no standard error, so its rank test is pooled, and scores come after.
    "lefse": Method(
        "LEfSe", "signed log10 LDA score", {"": _ranks},
        needs="abundances", normalises_itself=True, two_groups_only=True, one_per_subject=True,
        featurewise=True,
    ),
    "ancombc": Method(
        "ANCOM-BC", "log fold change",
        {"": lambda s: ancombc.ancombc(s.values, s.design, s.subject)},
        needs="counts", normalises_itself=True, joint=True, own_filter=ancombc.common_enough,
    ),
    "ancombc2": Method(
        "ANCOM-BC2", "log fold change where present",
        {"": lambda s: ancombc.ancombc2(s.values, s.design)},
        needs="counts", normalises_itself=True, one_per_subject=True,
        own_filter=ancombc.common_enough,
        caveat="ANCOM-BC2's standard errors are far too small for features with many zeros: it "
        "reports markers even for shuffled labels. Confirm its findings with another method.",
    ),
    "metagenomeseq": Method(
        "metagenomeSeq", "log fold change",
        {"": lambda s: metagenomeseq(s.values, s.design[:, -1])},
        needs="counts", normalises_itself=True, two_groups_only=True, one_per_subject=True,
    ),
    "deseq2": Method(
        "DESeq2", "log2 fold change", {"": lambda s: deseq2(s.values, s.design, s.sizes)},
        needs="counts", one_per_subject=True, joint=True,
        caveat="DESeq2's model fits sparse counts badly: on microbiome tables it reports markers "
        "even for shuffled labels. Confirm its findings with another method.",
    ),
}  # fmt: skip
