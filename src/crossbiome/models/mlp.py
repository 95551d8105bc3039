"""A multilayer perceptron whose whole training loop is compiled."""

from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from crossbiome.data.units import Matrix, dense
from crossbiome.errors import InputError
from crossbiome.execution.kernel import kernel
from crossbiome.models.bases import BinaryClassifier
from crossbiome.preprocess.checks import check_number

_ARCHITECTURES = {"32": [32], "64": [64], "32-32": [32, 32], "64-32": [64, 32]}
# Shuffles are drawn for this many epochs at once; between them, Ctrl-C can stop the fit.
_EPOCHS_PER_CALL = 50


class MlpClassifier(BinaryClassifier):
    """ReLU layers and a logistic output, trained by Adam on the log loss in single precision.

    Parameters, starting weights, shuffles and the stopping rule are those of scikit-learn's
    ``MLPClassifier``; only the default width differs.

    Attributes
    ----------
    layer_sizes_
        Units in each layer, from the features to the one output.
    weights_
        For each layer in turn, its inputs x outputs matrix and then its biases.
    """

    default_normaliser = "log.std"

    def __init__(
        self,
        hidden_layer_sizes: int | list[int] | tuple[int, ...] = 32,
        *,
        alpha: float = 1e-4,
        learning_rate_init: float = 1e-3,
        batch_size: int = 200,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_iter_no_change: int = 10,
        random_state: int | None = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.alpha = alpha
        self.learning_rate_init = learning_rate_init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state

    @staticmethod
    def search_space(trial: Any) -> dict[str, Any]:
        layers = trial.suggest_categorical("hidden_layer_sizes", list(_ARCHITECTURES))
        return {
            "hidden_layer_sizes": list(_ARCHITECTURES[layers]),
            "alpha": trial.suggest_float("alpha", 1e-5, 1e-1, log=True),
            "learning_rate_init": trial.suggest_float("learning_rate_init", 1e-5, 1e-1, log=True),
            "max_iter": trial.suggest_int("max_iter", 100, 1000),
        }

    def fit(self, X: Any, y: Any) -> Self:
        hidden = self._checked_layers()
        X, case = self._training_data(X, y)
        X, rng = dense(X.astype(np.float32)), check_random_state(self.random_state)
        sizes = np.array([X.shape[1], *hidden, 1], np.int64)
        layers = [
            rng.uniform(-1, 1, (inputs + 1) * outputs) * np.sqrt(6 / (inputs + outputs))
            for inputs, outputs in pairwise(sizes)
        ]
        weights = np.concatenate(layers).astype(np.float32)
        starts = np.cumsum([0, *map(len, layers)])

        moments = np.zeros((2, len(weights)), np.float32)
        order = np.arange(len(case))
        epoch, best_loss, stalled = 0, np.inf, 0
        while epoch < self.max_iter and stalled <= self.n_iter_no_change:
            orders = np.empty((min(_EPOCHS_PER_CALL, self.max_iter - epoch), len(case)), np.int64)
            for row in orders:
                rng.shuffle(order)
                row[:] = order
            epoch, best_loss, stalled = _train(
                X,
                case,
                orders,
                sizes,
                starts,
                weights,
                moments,
                min(self.batch_size, len(case)),
                float(self.alpha),
                float(self.learning_rate_init),
                float(self.tol),
                self.n_iter_no_change,
                epoch,
                best_loss,
                stalled,
            )
        if not np.isfinite(weights).all():
            raise InputError("The network diverged. Normalise the table, for example by log.std.")
        self.layer_sizes_, self.weights_, self.n_iter_ = sizes, weights, epoch
        return self

    def _checked_layers(self) -> list[int]:
        for name in ("batch_size", "max_iter", "n_iter_no_change"):
            check_number(self, name, whole=True)
        check_number(self, "learning_rate_init")
        check_number(self, "alpha", least=0)
        check_number(self, "tol", least=0)
        given = self.hidden_layer_sizes
        hidden = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(units, Integral) and units > 0 for units in hidden):
            raise InputError(
                f"MlpClassifier: hidden_layer_sizes must be like 32 or [64, 32], not {given!r}."
            )
        return hidden

    def _log_odds(self, X: Matrix) -> np.ndarray:
        # A stack of single rows is multiplied row by row, so rounding ignores the batch.
        signal, rest = dense(X)[:, None, :], self.weights_.astype(np.float64)
        for depth, (inputs, outputs) in enumerate(pairwise(self.layer_sizes_)):
            matrix, bias, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
            signal = np.maximum(signal, 0) if depth else signal
            signal = signal @ matrix.reshape(inputs, outputs) + bias
        return signal[:, 0, 0]


@kernel
def _train(
    X: np.ndarray,
    case: np.ndarray,
    orders: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
    batch: int,
    alpha: float,
    rate: float,
    tol: float,
    patience: int,
    epoch: int,
    best_loss: float,
    stalled: int,
) -> tuple[int, float, int]:
    """One epoch for each row of ``orders``, until the loss has stalled beyond ``patience``."""
    samples = len(case)
    signals = np.empty((len(sizes), batch * sizes.max()), np.float32)
    errors = np.empty((len(sizes), batch * sizes[1:].max()), np.float32)
    gradient = np.empty(len(weights), np.float32)
    step = epoch * -(-samples // batch)
    for order in orders:
        loss = 0.0
        for first in range(0, samples, batch):
            rows = order[first : first + batch]
            _forward(X, rows, sizes, starts, weights, signals)
            for i in range(len(rows)):
                odds, label = np.float64(signals[-1, i]), case[rows[i]]
                small = np.exp(-abs(odds))
                loss += max(odds, 0.0) + np.log1p(small) - label * odds
                errors[-1, i] = ((1.0 if odds > 0 else small) / (1 + small) - label) / len(rows)
            loss += _backward(len(rows), sizes, starts, weights, signals, errors, gradient, alpha)
            step += 1
            _adam(weights, gradient, moments, rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
        loss /= samples
        epoch += 1
        stalled = 0 if loss <= best_loss - tol else stalled + 1
        best_loss = min(best_loss, loss)
        if stalled > patience:
            break
    return epoch, best_loss, stalled


@kernel
def _matrix(flat: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return flat[: rows * columns].reshape((rows, columns))


@kernel
def _forward(
    X: np.ndarray,
    rows: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    signals: np.ndarray,
) -> None:
    """Fills each layer's row of ``signals``. The last holds log odds."""
    below = _matrix(signals[0], len(rows), sizes[0])
    for i in range(len(rows)):
        sample = X[rows[i]]
        for j in range(sizes[0]):
            below[i, j] = sample[j]
    for layer in range(len(sizes) - 1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        of_layer = _matrix(weights[starts[layer] :], inputs + 1, outputs)
        above = _matrix(signals[layer + 1], len(rows), outputs)
        np.dot(below, of_layer[:inputs], above)
        floor = np.float32(0 if layer < len(sizes) - 2 else -np.inf)
        for i in range(len(rows)):
            for j in range(outputs):
                above[i, j] = max(above[i, j] + of_layer[inputs, j], floor)
        below = above


@kernel
def _backward(
    count: int,
    sizes: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    signals: np.ndarray,
    errors: np.ndarray,
    gradient: np.ndarray,
    alpha: float,
) -> float:
    """Fills ``gradient`` from the last row of ``errors``, and returns the L2 penalty."""
    penalty, decay = 0.0, np.float32(alpha / count)
    for layer in range(len(sizes) - 2, -1, -1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        of_layer = weights[starts[layer] : starts[layer] + inputs * outputs]
        slope = gradient[starts[layer] : starts[layer + 1]]
        below = _matrix(signals[layer], count, inputs)
        error = _matrix(errors[layer + 1], count, outputs)
        np.dot(below.T, error, _matrix(slope, inputs, outputs))
        for k in range(len(of_layer)):
            slope[k] += decay * of_layer[k]
        penalty += 0.5 * alpha * np.dot(of_layer, of_layer)
        bias = slope[len(of_layer) :]
        bias[:] = 0
        for i in range(count):
            for j in range(outputs):
                bias[j] += error[i, j]
        if layer:
            passed, signal = errors[layer], signals[layer]
            np.dot(error, _matrix(of_layer, inputs, outputs).T, _matrix(passed, count, inputs))
            for k in range(count * inputs):
                passed[k] = passed[k] if signal[k] > 0 else np.float32(0)
    return penalty


@kernel
def _adam(weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, rate: float) -> None:
    """Tiny values become 0, because dead units decay towards denormal numbers, which are slow."""
    single = np.float32
    mean, square, tiny, pace = moments[0], moments[1], single(1e-15), single(rate)
    for k in range(len(weights)):
        g = single(0) if abs(gradient[k]) < tiny else gradient[k]
        m = single(0.9) * mean[k] + single(0.1) * g
        mean[k] = single(0) if abs(m) < tiny else m
        square[k] = single(0.999) * square[k] + single(0.001) * g * g
        w = weights[k] - pace * m / (np.sqrt(square[k]) + single(1e-8))
        weights[k] = single(0) if abs(w) < tiny else w
