"""A model flags few of a cohort that it has not seen, from the same body site and profiler."""

import pytest

import crossbiome


@pytest.mark.parametrize("name", ["crc", "crc-motus"])
def test_at_most_5_percent_of_each_held_out_cohort_is_flagged(shared, name):
    folder = shared(f"data/{name}")
    dataset = crossbiome.load_dataset(next(folder.glob("[ac]*.tsv.gz")), folder / "metadata.tsv")
    design = {"outcome": "diagnosis", "case": "CRC", "control": "control", "cohort": "study"}
    flagged = {}
    for cohort in set(dataset.metadata["study"]):
        model = crossbiome.train(
            dataset, **design, where=f"study!={cohort}", model="forest:5", specificity=0
        )
        scores = crossbiome.predict(model, dataset, where=f"study={cohort}")
        flagged[cohort] = scores["unfamiliar"].mean()
    assert max(flagged.values()) <= 0.05, flagged
