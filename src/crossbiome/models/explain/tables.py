"""The explanations of a prediction, as tables."""

import numpy as np
import pandas as pd

from crossbiome.data.taxonomy import completed, text_of
from crossbiome.data.units import dense
from crossbiome.models.saved.prediction import Prediction

_MAIN = 12


def explanation_tables(prediction: Prediction) -> dict[str, pd.DataFrame]:
    """``contributions`` is samples x features, after a ``baseline``; each row adds up to the score.

    ``main_contributions`` has each sample's largest, with its value and the usual range.
    """
    model, rows, (base, terms) = prediction.model, prediction.rows, prediction.explanation()
    used, clinical, samples = model.ensemble.used, model.clinical.names, prediction.samples[rows]
    taxonomy = model.expects.taxonomy.iloc[used]
    names = np.array([*taxonomy.index, *clinical], dtype=object)
    wide = pd.DataFrame(terms, columns=names)
    wide.insert(0, "baseline", base, allow_duplicates=True)
    wide.insert(0, "sample_id", samples, allow_duplicates=True)

    top = np.argsort(-np.abs(terms), axis=1, kind="stable")[:, :_MAIN]
    row, place = np.repeat(np.arange(len(rows)), top.shape[1]), top.ravel()
    values = np.hstack([dense(prediction.part.keep(used).X[rows]), prediction.clinical[rows]])
    usual = np.hstack([model.usual[:, used], np.full((3, len(clinical)), np.nan)])[:, place]
    main = pd.DataFrame(
        {
            "sample_id": samples[row],
            "feature": names[place],
            "label": np.array([*text_of(completed(taxonomy), "label"), *clinical], object)[place],
            "contribution": terms[row, place],
            "value": values[row, place],
        }
        | dict(zip(("usual_low", "usual_median", "usual_high"), usual, strict=True))
    )
    main = main[main["contribution"] != 0].reset_index(drop=True)
    return {"contributions": wide, "main_contributions": main}
