"""Write a small model of each estimator, with its answers, in the current format.

Run ``python -m tests.stored.make`` for each new format or estimator. It writes only
the missing files: those of a released format stand for users' own, and are never
written again.
"""

import gzip
import json
import pickle
from pathlib import Path

import pandas as pd

from skrbm._estimators.base import FORMAT
from skrbm.algorithms import (
    ContrastiveDivergence,
    ExactGradient,
    ParallelTempering,
    PersistentContrastiveDivergence,
)
from skrbm.optimizers import SGD, Adam
from skrbm.units import Softmax, TruncatedGaussian
from tests.small_models import NAMES, answers, make_gap, rows_for, small

FOLDER = Path(__file__).parent
#: Between them, these bring each part and each optional piece of state into the files.
SETTINGS = {
    "BernoulliRBM": {"algorithm": ParallelTempering(2), "optimizer": SGD()},
    "CategoricalRBM": {"algorithm": ExactGradient(), "hidden": TruncatedGaussian()},
    "GaussianRBM": {"algorithm": ContrastiveDivergence(), "optimizer": Adam()},
    "MixedRBM": {"algorithm": PersistentContrastiveDivergence(), "hidden": Softmax(2)},
    "RBMClassifier": {"optimizer": SGD(averaging=0.5), "momentum": 0.5},
    "RBMImputer": {"add_indicator": True, "algorithm": "cd", "n_gibbs_steps": 1},
}


def table(name, rows):
    """The rows as the model is given them. Two models remember a frame's dtypes."""
    if name not in ("MixedRBM", "RBMSynthesizer"):
        return rows
    return pd.DataFrame(rows, columns=list("abcde")).astype({"a": "category"})


def main():
    folder = FOLDER / f"format_{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name in NAMES:
        if (folder / f"{name}.json").exists():
            continue
        X, y = rows_for(name, n_rows=6)
        make_gap(name, X)
        rows = table(name, X.tolist())
        model = small(name, batch_size=3, learning_rate=0.3, **SETTINGS.get(name, {}))
        stored = pickle.dumps(model.fit(rows, y), protocol=5)
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(stored, mtime=0))
        # A later release may draw other random numbers, so draws are left out.
        expected = {k: x.tolist() for k, x in answers(model, rows, draws=False).items()}
        record = {"X": X.tolist(), "y": y.tolist(), "answers": expected}
        (folder / f"{name}.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
