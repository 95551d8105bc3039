"""`longitudinal` against plain Keras, and JAX against PyTorch. Needs `pip install keras torch`.

Ours is the whole command, with its report. Keras trains one repeat's autoencoder and predictor with
`fit` for the paper's 1,000 epochs, and its time is multiplied by the number of repeats. It runs
once with the paper's networks, and once with networks as small as ours.
"""

import os
import tempfile
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness import COMMAND, DATA, THREADS, print_table, process_cost, seconds
from crossbiome.longitudinal.recipes import RECIPES, Schedule
from crossbiome.longitudinal.repeats import Repeats
from crossbiome.longitudinal.visits import Visits

TABLE = DATA / "deeplinkt/infant/bacteroides.tsv.gz"
REPEATS, EPOCHS, FRAMEWORK_EPOCHS = 200, 1000, 100


def command():
    """Seconds and peak gigabytes, from the start of Python to the saved report."""
    options = ["--subject", "subject_id", "--time", "time", "--outcome", "response"]
    options += ["--repeats", REPEATS, "--threads", THREADS]
    with tempfile.TemporaryDirectory() as folder:
        return process_cost([*COMMAND, "longitudinal", TABLE, *options], folder)


def keras_run(x, y, *, published):
    """Seconds for one repeat: an autoencoder and a predictor, by `fit` on the padded array."""
    os.environ.setdefault("KERAS_BACKEND", "jax")
    import keras
    from keras import layers

    count = x.shape[-1]

    class Filter(layers.Layer):
        def build(self, _):
            self.pairs = self.add_weight(
                shape=(count, 2), initializer=keras.initializers.Constant(0.05)
            )

        def call(self, values):
            return keras.ops.sum(values * self.pairs, axis=-1)

    def fitted(stack, inputs, targets):
        model = keras.Sequential([keras.Input(inputs.shape[1:]), *stack])
        model.compile(keras.optimizers.Adam(0.001), "mse")
        model.fit(inputs, targets, epochs=EPOCHS, verbose=0)
        return model

    def lstm(units):
        return layers.LSTM(units, return_sequences=True)

    start, norm = time.perf_counter(), layers.BatchNormalization
    recipe = RECIPES["published" if published else "default"]
    coder = [norm(), lstm(15), norm(), lstm(count)] if published else [lstm(6), layers.Dense(count)]
    common = fitted(coder, x, x).predict(x, verbose=0)
    noise = np.sqrt(np.mean((x - common) ** 2, axis=(1, 2), keepdims=True))
    pairs = np.stack([x, common + noise * np.random.default_rng(0).normal(size=x.shape)], axis=-1)
    penalty = keras.regularizers.L1(0.0005)
    dense = layers.Dense(recipe.width or count, "elu", kernel_regularizer=penalty)
    middle = [dense, norm()] if published else [dense]
    fitted([Filter(), *middle, lstm(recipe.units), layers.Dense(1)], pairs, y)
    return time.perf_counter() - start


def jax_epoch(x, y):
    """Seconds for one epoch of one predictor, on one thread, once it is compiled."""
    recipe = replace(RECIPES["default"], predictor=Schedule(FRAMEWORK_EPOCHS, 0.01))
    visits = Visits(*np.nonzero(np.ones(x.shape[:2])))
    repeats = Repeats(
        x.reshape(y.size, -1), y.ravel(), np.empty((y.size, 0)), visits, binary=False,
        recipe=recipe, factors=6, seed=0,
    )  # fmt: skip
    return seconds(lambda: repeats.run(0)) / repeats.batch / FRAMEWORK_EPOCHS


def torch_epoch(x, y, batch):
    """The same without the direct path: PyTorch's fused LSTM alone, or a batch of networks."""
    import torch

    torch.set_num_threads(1)
    x, y = (torch.tensor(values, dtype=torch.float32).transpose(0, 1) for values in (x, y))
    fake, count = torch.randn(batch, *x.shape), x.shape[-1]
    shapes = [(count, 1), (count, 1), (count, 8), (8, 32), (8, 32), (8, 1)]
    weights = [(0.1 * torch.randn(batch, *shape)).requires_grad_() for shape in shapes]
    real, knockoff, dense, kernel, recurrent, output = weights
    fused = torch.nn.LSTM(8, 8)
    optimiser = torch.optim.Adam([*weights, *fused.parameters()], 0.01, fused=True)

    def batched(values):
        hidden = cell = torch.zeros(batch, x.shape[1], 8)
        states = []
        for gates in (values @ kernel).unflatten(1, x.shape[:2]).unbind(1):
            admit, keep, candidate, emit = torch.baddbmm(gates, hidden, recurrent).chunk(4, -1)
            cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
            hidden = emit.sigmoid() * cell.tanh()
            states.append(hidden)
        return torch.cat(states, 1)

    def epoch():
        values = x.flatten(0, 1) @ (real * dense) + fake.flatten(1, 2) @ (knockoff * dense)
        values = torch.nn.functional.elu(values)
        if batch == 1:
            states = fused(values.view(*x.shape[:2], 8))[0].flatten(0, 1)
        else:
            states = batched(values)
        optimiser.zero_grad()
        ((states @ output - y.flatten(0, 1)) ** 2).mean().backward()
        optimiser.step()

    return seconds(lambda: [epoch() for _ in range(20)]) / 20 / batch


def main():
    ours, memory = command()
    table = pd.read_csv(TABLE, sep="\t").sort_values(["subject_id", "time"])
    subjects = table["subject_id"].nunique()
    x = table.filter(like="__").to_numpy().reshape(subjects, len(table) // subjects, -1)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    y = table["response"].to_numpy().reshape(subjects, -1, 1)

    rows = []
    for name, published in (("the paper's", True), ("of our sizes", False)):
        total = REPEATS * keras_run(x, y, published=published)
        rows.append({
            "Keras's networks": name, "crossbiome (s)": ours, "Keras, scaled (s)": total,
            "ratio": total / ours, "our peak (GB)": memory,
        })  # fmt: skip
    print_table(f"{REPEATS} repeats on the infant table", rows)

    epochs = {"JAX, a batch of 4": jax_epoch(x, y)} | {
        f"PyTorch, a batch of {batch}": torch_epoch(x, y, batch) for batch in (1, 4, 50)
    }
    print_table(
        "One epoch of one predictor, on one thread",
        [{"framework": name, "time (ms)": 1000 * value} for name, value in epochs.items()],
    )


if __name__ == "__main__":
    main()
