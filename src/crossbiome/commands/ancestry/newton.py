"""A Newton step for one factor of the admixture likelihood, with the other held fixed.

The expected share of effect alleles is h = P Q', and the log-likelihood is the sum of
g ln h + (2 - g) ln(1 - h) over the calls g. Given Q it falls into a small concave problem for each
variant, and given P into one for each sample. Both have the same form, so one kernel serves: it
works on `LANES` such problems side by side, and no sum is shared between threads.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, intp, void
from numba.core import cgutils

from crossbiome.execution.kernel import intrinsic, kernel
from crossbiome.execution.threads import thread_budget, thread_map

EDGE = 1e-5  # frequencies and proportions stay this far from 0 and 1, as in ADMIXTURE
LANES = 64
_DEPTH = 16  # rows of a tile that are held in the first-level cache
_SWEEPS = 8
_REACH = 0.1  # a step leaves this much of the way to 0 or 1, near which a logarithm is no parabola
_CALLS_A_THREAD = 1 << 20


class NewtonProblems:
    """One problem for each column of ``calls``. The rows belong to the factor that is fixed."""

    def __init__(self, calls: np.ndarray) -> None:
        rows, self._count = calls.shape
        shape = -(-self._count // LANES), -(-rows // _DEPTH) * _DEPTH, LANES
        self._tiles = np.full(shape, -1, np.int8)
        for number, tile in enumerate(self._tiles):
            columns = calls[:, number * LANES : (number + 1) * LANES]
            tile[:rows, : columns.shape[1]] = columns

    def step(
        self, free: np.ndarray, fixed: np.ndarray, *, shares: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """A better ``free`` (problems x K), and each problem's log-likelihood before the step.

        With ``shares``, each row of ``free`` keeps its sum.
        """
        (tiles, rows, _), k = self._tiles.shape, free.shape[1]
        first, second = np.triu_indices(k)
        factors = np.full((k, rows), 0.5 / k, np.float32)
        factors[:, : len(fixed)] = fixed.T
        terms = np.concatenate([factors, factors[first] * factors[second]])
        terms = terms.reshape(len(terms), -1, _DEPTH).transpose(1, 0, 2).copy()
        factors = factors.T.copy()
        # Every move takes from one component and gives to another. A frequency moves against a
        # spare component, which is unbounded and has neither slope nor curvature.
        curvature_at = np.full((k + 1, k + 1), terms.shape[1])
        curvature_at[first, second] = curvature_at[second, first] = np.arange(k, terms.shape[1])
        pairs = np.triu_indices(k, 1) if shares else (np.arange(k), np.full(k, k))
        moves = np.column_stack(pairs)

        padded = np.full((tiles * LANES, k + 1), 0.5 / k, np.float32)
        padded[: self._count, :k] = free
        values = padded.reshape(tiles, LANES, k + 1).transpose(0, 2, 1).copy()
        lowest = np.maximum(values * _REACH, EDGE)
        highest = np.minimum(1 - (1 - values) * _REACH, 1 - EDGE)
        lowest[:, k], highest[:, k] = -np.inf, np.inf
        sums = _aligned((tiles, terms.shape[1] + 1, LANES))
        slopes = np.zeros_like(values)
        likelihoods = np.zeros((tiles, LANES))

        def work(part: slice) -> None:
            cells = _DEPTH * LANES
            calls = self._tiles[part].reshape(-1, len(terms), cells)
            by_h = _aligned((2, cells))
            scratch = by_h[0], by_h[1], np.ones(cells)
            point, totals, slope = values[part], sums[part], slopes[part]
            _derivatives(calls, point, factors, terms, *scratch, totals, likelihoods[part])
            slope[:, :k] = totals[:, :k]
            bounds = lowest[part], highest[part]
            _ascend(point, *bounds, slope, totals, curvature_at, moves, scratch[0])

        parts = min(thread_budget(), tiles, 1 + self._tiles.size // _CALLS_A_THREAD)
        thread_map(
            work, [slice(tiles * i // parts, tiles * (i + 1) // parts) for i in range(parts)]
        )
        moved = values[:, :k].transpose(0, 2, 1).reshape(-1, k)
        return moved[: self._count], likelihoods.ravel()[: self._count]


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """float32 zeros that begin on a cache line. A vector that straddles two loads slowly."""
    spare = np.zeros(math.prod(shape) + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


@intrinsic
def _add_rows(
    _typing: Any,
    out: Any,
    out_at: Any,
    weights: Any,
    weights_at: Any,
    rows: Any,
    rows_at: Any,
    count: Any,
) -> Any:
    """``out += weights @ rows``, for ``count`` rows of `LANES` floats, summed in registers.

    Each array is C-contiguous, and is read from the flat position that follows it.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LANES)
        places = ir.VectorType(ir.IntType(32), LANES)

        def start(which: int) -> Any:
            array = context.make_array(signature.args[which])(context, builder, arguments[which])
            return builder.gep(array.data, [arguments[which + 1]])

        target, source = (builder.bitcast(start(which), vector.as_pointer()) for which in (0, 4))
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, arguments[6]) as loop:
            weight = builder.load(builder.gep(start(2), [loop.index]))
            weight = builder.insert_element(vector(None), weight, places.element(0))
            weight = builder.shuffle_vector(weight, weight, places(None))
            row = builder.load(builder.gep(source, [loop.index]), align=4)
            product = builder.fmul(weight, row, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        before = builder.load(target, align=4)
        builder.store(builder.fadd(before, builder.load(total)), target, align=4)

    return void(out, intp, weights, intp, rows, intp, intp), build


@kernel
def _derivatives(
    calls: np.ndarray,
    values: np.ndarray,
    factors: np.ndarray,
    terms: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    products: np.ndarray,
    sums: np.ndarray,
    likelihoods: np.ndarray,
) -> None:
    """Fill ``sums`` with the K slopes, then the curvatures. ``first`` and ``second`` hold the
    derivatives by h, and ``products`` the likelihoods whose logarithm is not yet taken."""
    k, chunks, count = factors.shape[1], terms.shape[0], terms.shape[1]
    zero, one, two = float32(0), float32(1), float32(2)
    for tile in range(len(calls)):
        for chunk in range(chunks):
            for i in range(_DEPTH * LANES):
                first[i] = 0
            for row in range(_DEPTH):
                at = (chunk * _DEPTH + row) * k
                _add_rows(first, row * LANES, factors, at, values, tile * (k + 1) * LANES, k)
            for i in range(_DEPTH * LANES):
                g, h = float32(calls[tile, chunk, i]), first[i]
                other = one - h
                inverse = (zero if g < zero else one) / (h * other)
                by_h, by_other = other * inverse, h * inverse
                up, down = g * by_h, (two - g) * by_other
                first[i], second[i] = up - down, up * by_h + down * by_other
                chance = (h if g > zero else other) * (h if g > one else other)
                products[i] *= one if g < zero else chance
            for term in range(count):
                place, at = (tile * (count + 1) + term) * LANES, (chunk * count + term) * _DEPTH
                if term < k:
                    _add_rows(sums, place, terms, at, first, 0, _DEPTH)
                else:
                    _add_rows(sums, place, terms, at, second, 0, _DEPTH)
            last = chunk == chunks - 1
            if last or chunk % 16 == 15:  # 16 more chances, each above 1e-11, cannot underflow
                for i in range(_DEPTH * LANES):
                    if last or products[i] < 1e-120:
                        likelihoods[tile, i % LANES] += math.log(products[i])
                        products[i] = 1


@kernel
def _ascend(
    values: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
    curvature_at: np.ndarray,
    moves: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Maximise each quadratic model within its bounds, one move at a time."""
    lanes = values.shape[2]
    for t in range(len(values)):
        for turn in range(_SWEEPS * len(moves)):
            a, b = moves[turn % len(moves), 0], moves[turn % len(moves), 1]
            aa, ab, bb = curvature_at[a, a], curvature_at[a, b], curvature_at[b, b]
            for i in range(lanes):
                curvature = sums[t, aa, i] + sums[t, bb, i]
                floor = float32(1e-5) * curvature + float32(1e-9)
                bend = max(curvature - float32(2) * sums[t, ab, i], floor)
                least = max(lowest[t, a, i] - values[t, a, i], values[t, b, i] - highest[t, b, i])
                most = min(highest[t, a, i] - values[t, a, i], values[t, b, i] - lowest[t, b, i])
                steps[i] = min(max((slopes[t, a, i] - slopes[t, b, i]) / bend, least), most)
            for i in range(lanes):
                values[t, a, i] += steps[i]
                values[t, b, i] -= steps[i]
            for c in range(len(curvature_at) - 1):
                ca, cb = curvature_at[c, a], curvature_at[c, b]
                for i in range(lanes):
                    slopes[t, c, i] -= steps[i] * (sums[t, ca, i] - sums[t, cb, i])
