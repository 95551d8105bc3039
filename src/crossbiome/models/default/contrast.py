"""Cases against the controls of their own cohort."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from crossbiome.stats.groups import group_codes

_FEWEST_COMPARED = 20
_RIDGE = 0.03  # as a share of the total variance


@dataclass(frozen=True, eq=False)
class Contrast:
    """The ``rows`` that can be compared, with their labels, groups and weights, which sum to 1.

    In each cohort the two classes weigh the same, so nothing that marks a cohort predicts the
    label. A person's samples share one weight.
    """

    rows: np.ndarray
    case: np.ndarray
    cohort: np.ndarray
    subject: np.ndarray
    weight: np.ndarray
    prevalence: float

    @classmethod
    def of(
        cls, case: np.ndarray, cohort: np.ndarray, subject: np.ndarray, rows: np.ndarray
    ) -> Contrast:
        """Among ``rows``. Cohorts of one class are left out, unless little else would remain."""
        case, cohort, subject = case[rows], group_codes(cohort[rows]), subject[rows]
        visits = group_codes(subject, case)
        share = 1 / np.bincount(visits)[visits]
        cases, controls = np.bincount(cohort, share * case), np.bincount(cohort, share * (1 - case))
        pooled = _balanced_size(cases.sum(), controls.sum())
        if _balanced_size(cases, controls).sum() < min(_FEWEST_COMPARED, pooled / 2):
            cohort = np.zeros_like(cohort)
            cases, controls = cases.sum(keepdims=True), controls.sum(keepdims=True)
        # The root is a middle way between counting people and counting cohorts.
        say = np.sqrt(_balanced_size(cases, controls))
        weight = share * say[cohort] / np.where(case, cases[cohort], controls[cohort])
        kept = weight > 0
        return cls(
            rows[kept], case[kept], group_codes(cohort[kept]), subject[kept],
            weight[kept] / weight.sum(), float(np.average(cases / (cases + controls), weights=say)),
        )  # fmt: skip

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Less the point midway between the cases and the controls of each row's cohort."""
        share = self.weight / np.bincount(self.cohort, self.weight)[self.cohort]
        means = sparse.csr_array((share, (self.cohort, np.arange(len(share))))) @ values
        return values - means[self.cohort]

    def z_scores(self, centred: np.ndarray) -> np.ndarray:
        """Each column's difference between the classes, over its robust standard error."""
        signed = self.weight * (2 * self.case - 1)
        return signed @ centred / np.sqrt(signed**2 @ centred**2 + 1e-18)

    def covariance(self, centred: np.ndarray) -> np.ndarray:
        weighted = centred * np.sqrt(self.weight)[:, None]
        return weighted.T @ weighted

    def ridge(self, centred: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Least-squares coefficients for the label, shrunk the more the smaller a column's |z|."""
        spread = np.sqrt(covariance.diagonal())
        scale = np.abs(self.z_scores(centred)) / (spread + np.median(spread) / 4 + 1e-9)
        system = covariance * scale * scale[:, None]
        system[np.diag_indices_from(system)] += _RIDGE * system.trace() + 1e-12
        slopes = scale * (self.weight * (self.case - 0.5) @ centred)
        return scale * cho_solve(cho_factor(system, check_finite=False), slopes, check_finite=False)


def _balanced_size(cases: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """The size of a study with equal classes that is as precise."""
    return 4 * cases * controls / (cases + controls)
