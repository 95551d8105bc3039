"""The LSTM against Keras's, the paper's analyses against its tables, and each network at work."""

import numpy as np
import pandas as pd
import pytest

import crossbiome

pytest.importorskip("jax")


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
def test_lstm_agrees_with_keras_on_series_with_missing_visits(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    keras = pytest.importorskip("keras")
    from crossbiome.longitudinal import networks
    from crossbiome.longitudinal.visits import Lanes, Visits

    rng = np.random.default_rng(0)
    values, seen = (
        rng.normal(size=(9, 12, 5)),
        rng.random((9, 12)) < np.linspace(0.2, 1, 9)[:, None],
    )
    weights = networks.start_memory("lstm", 5, 4, rng)
    reference = keras.layers.LSTM(4, return_sequences=True)
    reference.build(values.shape)
    reference.set_weights([weights[name] for name in ("kernel", "recurrent", "bias")])
    expected = np.asarray(reference(values, mask=seen))[seen]

    lanes = Lanes(Visits(*np.nonzero(seen)))
    piece = keras.ops.convert_to_tensor(lanes.piece)
    found = networks.memory("lstm", weights, keras.ops.array(lanes.pack(values[seen])), piece)
    np.testing.assert_allclose(lanes.unpack(np.asarray(found)), expected, atol=1e-5)  # 32 bits


@pytest.mark.parametrize(
    ("table", "padding"),
    [("infant/bacteroides", 228), ("spot/chlorophyll_genus", 0), ("glycans/order", 344)],
)
def test_the_papers_analyses(shared, table, padding):
    result = crossbiome.longitudinal(
        shared(f"data/deeplinkt/{table}.tsv.gz"), subject="subject_id", time="time",
        outcome="response", repeats=20,
    )  # fmt: skip
    published = pd.read_csv(shared("data/deeplinkt/published_selection.tsv"), sep="\t")
    theirs = published.loc[published["table"] == f"{table}.tsv.gz", "feature"]
    ours = result.selection.sort_values("statistic", ascending=False)["feature"]
    assert len(result.left_out) == padding
    assert result.knockoffs["mismatch"].mean() < 0.06
    assert ours.head(5).isin(theirs.head(10)).any()
    if table.startswith("infant"):
        assert ours.iloc[0] == theirs.iloc[0]


@pytest.mark.parametrize(
    "options", [{"network": "dense"}, {"network": "attention"}, {"recipe": "published"}], ids=str
)
def test_the_other_networks_rank_the_drivers_first(options):
    data = crossbiome.simulate("series", subjects=12, times=20, features=24, signals=6, amplitude=2)
    result = crossbiome.longitudinal(
        data.abundance, data.metadata, subject="subject_id", time="time", outcome="response",
        repeats=2, **options,
    )  # fmt: skip
    assert set(result.selection["feature"].head(6)) == set(data.truth["feature"])
