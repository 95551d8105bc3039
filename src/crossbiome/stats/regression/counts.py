"""Zero-inflated and hurdle regression of read counts, as in R's ``zeroinfl`` and ``hurdle``."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crossbiome.stats.regression.newton import Derivatives, WeightedSquares

COUNT, ZERO, PRESENCE = "count", "zero", "presence"

# From here on, Stirling's series is exact to 12 decimals.
_STIRLING = 12
_FAR = 300.0


class _Terms(NamedTuple):
    """Each sample's log-likelihood, with its derivatives by the log mean (m) and log θ (t)."""

    value: np.ndarray
    m: np.ndarray
    mm: np.ndarray
    t: np.ndarray
    mt: np.ndarray
    tt: np.ndarray


class _Zeros(NamedTuple):
    """The same by the zero part's log odds (z)."""

    value: np.ndarray
    z: np.ndarray
    zz: np.ndarray
    zm: np.ndarray
    zt: np.ndarray


class CountLikelihood:
    """Counts with mean exp(x'β + offset), and a logistic model of their zeros.

    The parameters are the count part's intercept and coefficients, then the zero part's, then
    log θ. The log-likelihood lacks its constant, -Σ log y!.

    Parameters
    ----------
    counts
        Responses x samples.
    design
        Samples x columns, without an intercept.
    hurdle
        The zero part models presence, and counts are truncated at zero. Otherwise it models
        structural zeros, in addition to those of the count distribution.
    dispersed
        Negative binomial, with variance μ + μ²/θ, and not Poisson.
    zero_part
        ``full`` has the count part's columns, ``constant`` only an intercept; or ``none``.
    """

    def __init__(
        self,
        counts: np.ndarray,
        design: np.ndarray,
        offset: np.ndarray,
        *,
        hurdle: bool,
        dispersed: bool,
        zero_part: str,
    ) -> None:
        self.counts, self.offset = np.ascontiguousarray(counts, dtype=float), offset
        self.present, self.hurdle, self.dispersed = np.sign(self.counts), hurdle, dispersed
        self.columns = np.vstack([np.ones(len(design)), design.T])
        width, self.squares = len(self.columns), WeightedSquares(self.columns)
        self.zero_columns = self.columns[: {"full": width, "constant": 1, "none": 0}[zero_part]]
        self.mean, self.zero = slice(width), slice(width, width + len(self.zero_columns))
        spans = np.concatenate([[1], np.ptp(design, axis=0)])
        self.reach = np.concatenate([spans, spans[: len(self.zero_columns)], [1] * dispersed])
        self.slopes, self.intercepts = {COUNT: np.arange(1, width)}, [np.array([0])]
        if zero_part == "full":
            self.slopes[PRESENCE if hurdle else ZERO] = np.arange(width + 1, 2 * width)
            self.intercepts.append(np.array([width]))
        if dispersed:
            self.distinct, self.times, self.places = _tallies(self.counts)

    def start(self) -> np.ndarray:
        """Intercepts and θ from the moments of the positive counts."""
        present = self.present
        seen, depth = present.sum(axis=1), present * np.exp(self.offset)
        rate = self.counts.sum(axis=1) / depth.sum(axis=1)
        start = np.zeros((len(seen), len(self.reach)))
        start[:, 0] = np.log(rate)
        if len(self.zero_columns):
            log_odds = np.log(seen / (present.shape[1] - seen))
            start[:, self.zero.start] = log_odds if self.hurdle else -log_odds - 0.5
        if self.dispersed:
            mean = rate[:, None] * depth
            excess = ((self.counts - mean) ** 2 - mean).sum(axis=1) / (mean**2).sum(axis=1)
            start[:, -1] = -np.log(np.clip(excess, 0.02, 2))
        return start

    def derivatives(self, parameters: np.ndarray, responses: np.ndarray) -> Derivatives:
        mean, zero, (count, size) = self.mean, self.zero, parameters.shape
        terms, zeros = self._samples(parameters, responses)
        value = terms.value.sum(axis=1)
        gradient, information = np.zeros((count, size)), np.zeros((count, size, size))
        gradient[:, mean] = terms.m @ self.columns.T
        information[:, mean, mean] = self.squares(-terms.mm)
        if self.dispersed:
            rising = _log_rising(self.distinct[responses], np.exp(parameters[:, -1:]))
            sums = (rising * self.times[responses]).sum(axis=2)
            value += sums[0]
            gradient[:, -1] = terms.t.sum(axis=1) + sums[1]
            information[:, -1, -1] = -terms.tt.sum(axis=1) - sums[2]
            information[:, -1, mean] = information[:, mean, -1] = -terms.mt @ self.columns.T
        if zeros is None:
            return value, gradient, information
        columns = self.zero_columns
        gradient[:, zero] = zeros.z @ columns.T
        width = len(columns)
        information[:, zero, zero] = (
            self.squares(-zeros.zz) if width > 1 else -zeros.zz.sum(axis=1)[:, None, None]
        )
        if not self.hurdle:
            between = (
                self.squares(-zeros.zm) if width > 1 else -(zeros.zm @ self.columns.T)[:, None]
            )
            information[:, zero, mean], information[:, mean, zero] = between, between.swapaxes(1, 2)
            if self.dispersed:
                information[:, -1, zero] = information[:, zero, -1] = -zeros.zt @ columns.T
        return value + zeros.value.sum(axis=1), gradient, information

    def scores(self, parameters: np.ndarray, responses: np.ndarray, mix: np.ndarray) -> np.ndarray:
        terms, zeros = self._samples(parameters, responses)
        mixed = mix[:, :, self.mean] @ self.columns * terms.m[:, None]
        if zeros is not None:
            mixed += mix[:, :, self.zero] @ self.zero_columns * zeros.z[:, None]
        if self.dispersed:
            rising = _log_rising(self.distinct[responses], np.exp(parameters[:, -1:]))[1]
            by_theta = terms.t + np.take_along_axis(rising, self.places[responses], axis=1)
            mixed += mix[:, :, -1:] * by_theta[:, None]
        return mixed

    def _samples(
        self, parameters: np.ndarray, responses: np.ndarray
    ) -> tuple[_Terms, _Zeros | None]:
        """The count part's terms, without `_log_rising`, and the zero part's."""
        counts = self.counts[responses]
        log_mean = np.clip(parameters[:, self.mean] @ self.columns + self.offset, -_FAR, _FAR)
        theta = np.exp(parameters[:, -1:]) if self.dispersed else None
        terms, at_zero = _count_terms(counts, log_mean, theta)
        present = self.present[responses]
        if self.hurdle:
            terms = _truncated(terms, at_zero, present)
        if not len(self.zero_columns):
            return terms, None
        log_odds = np.clip(parameters[:, self.zero] @ self.zero_columns, -_FAR, _FAR)
        odds = np.exp(log_odds)
        against = 1 / (1 + odds)
        chance, log_against = odds * against, np.log(against)
        if self.hurdle:
            value, none = present * log_odds + log_against, np.empty(0)
            return terms, _Zeros(value, present - chance, -chance * against, none, none)

        # Given its count, the chance that a sample is no structural zero.
        structural = (1 - present) * np.exp(np.minimum(log_odds - terms.value, _FAR))
        real = 1 / (1 + structural)
        doubt = real * real * structural
        value = np.where(structural > 1e100, log_odds, terms.value - np.log(real))
        zm, zt = -doubt * terms.m, -doubt * terms.t if self.dispersed else terms.t
        mixed = terms._replace(value=value, m=real * terms.m, mm=real * terms.mm - zm * terms.m)
        if self.dispersed:
            mixed = mixed._replace(
                t=real * terms.t,
                mt=real * terms.mt - zm * terms.t,
                tt=real * terms.tt - zt * terms.t,
            )
        slope = real * structural - chance
        return mixed, _Zeros(log_against, slope, doubt - chance * against, zm, zt)


def _count_terms(
    counts: np.ndarray, log_mean: np.ndarray, theta: np.ndarray | None
) -> tuple[_Terms, _Terms]:
    """The terms of these counts and of a count of zero. Poisson counts have no θ."""
    mean = np.exp(log_mean)
    if theta is None:
        none, less = np.empty(0), -mean
        zero = _Terms(less, less, less, none, none, none)
        return zero._replace(value=counts * log_mean - mean, m=counts - mean), zero
    ratio = mean / theta
    log_sum, rest = np.log1p(ratio), 1 / (1 + ratio)
    share = ratio * rest
    value, slope = -theta * log_sum, -theta * share
    by_theta, mixed = value - slope, slope * share
    zero = _Terms(value, slope, slope * rest, by_theta, mixed, by_theta - mixed)
    held = counts * share
    curve = held * rest
    terms = _Terms(
        value=value + counts * (log_mean - log_sum),
        m=slope + counts * rest,
        mm=zero.mm - curve,
        t=by_theta + held,
        mt=mixed + curve,
        tt=zero.tt - curve,
    )
    return terms, zero


def _truncated(terms: _Terms, zero: _Terms, present: np.ndarray) -> _Terms:
    """Given that the count is positive. Zeros add nothing."""
    chance = np.exp(np.maximum(zero.value, -_FAR))
    positive, close = 1 - chance, np.flatnonzero(chance > 0.99)
    positive.put(close, -np.expm1(zero.value.take(close)))  # exact, but slow
    odds = chance / positive
    by_mean = zero.m / positive
    parts = [
        terms.value - np.log(positive),
        terms.m + odds * zero.m,
        terms.mm + odds * (zero.mm + by_mean * zero.m),
    ]
    if terms.t.size:
        parts += [
            terms.t + odds * zero.t,
            terms.mt + odds * (zero.mt + by_mean * zero.t),
            terms.tt + odds * (zero.tt + zero.t**2 / positive),
        ]
    for part in parts:
        part *= present
    return _Terms(*parts, *terms[len(parts) :])


def _tallies(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's distinct values and their numbers, filled up with zeros; each count's place."""
    order = np.argsort(counts)
    ascending, places = np.take_along_axis(counts, order, axis=1), np.empty_like(order)
    ranks = np.cumsum(np.diff(ascending, prepend=ascending[:, :1]) > 0, axis=1)
    np.put_along_axis(places, order, ranks, axis=1)
    shape = len(counts), places.max() + 1
    cells = (places + shape[1] * np.arange(len(counts))[:, None]).ravel()
    distinct = np.zeros(shape)
    distinct.put(cells, counts)
    return distinct, np.bincount(cells, minlength=distinct.size).reshape(shape), places


def _log_rising(counts: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """The sum of log(1 + j / θ) over j below each count, and its two derivatives by log θ.

    It is log Γ(y + θ) - log Γ(θ) - y log θ, whose terms would cancel near the Poisson limit.
    The first few terms are added up, and Stirling's series gives the rest.
    """
    ratio = np.arange(_STIRLING) / theta
    share = ratio / (1 + ratio)
    first = np.zeros((3, len(theta), _STIRLING + 1))
    np.cumsum([np.log1p(ratio), -share, share * (1 - share)], axis=2, out=first[:, :, 1:])
    places = np.minimum(counts, _STIRLING).astype(int)
    places += (_STIRLING + 1) * np.arange(len(theta))[:, None]
    sums = first.reshape(3, -1).take(places, axis=1)

    more, base = np.maximum(counts - _STIRLING, 0), theta + _STIRLING
    total, log_ratio = more + base, np.log1p(more / base)
    rest, slope, curve = _stirling_rest(total) - _stirling_rest(base)
    by_base = theta * (log_ratio + slope + more / (2 * total * base))
    bend = theta**2 * (curve - more / (total * base) * (1 + (1 / total + 1 / base) / 2))
    sums[0] += (total - 0.5) * log_ratio + more * (np.log1p(_STIRLING / theta) - 1) + rest
    sums[1] += by_base - more
    sums[2] += by_base + bend
    return sums


def _stirling_rest(x: np.ndarray) -> np.ndarray:
    """log Γ(x) - (x - ½) log x + x - ½ log 2π, and its two derivatives."""
    r = 1 / x
    s = r * r
    value = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680)))
    slope = -s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))
    curve = r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30)))
    return np.array([value, slope, curve])
