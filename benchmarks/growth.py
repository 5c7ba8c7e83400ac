"""How each estimator's time and memory grow with ten times the rows, or the columns.

A ratio of 10 is linear. A job is a fit of three epochs, and then an answer for every
row. The peak is all that Python and NumPy allocate during it.
"""

import sys
import tracemalloc
import warnings

import numpy as np
from _common import timed
from _tables import show
from sklearn.base import is_classifier

import skrbm

N_ROWS, N_COLUMNS = 1000, 30
TRAINING = {"n_iter": 3, "batch_size": 100}
OF_BITS = "BernoulliRBM", "BoltzmannMachine", "DeepBoltzmannMachine"
OF_COUNTS = "CategoricalRBM", "MultinomialRBM", "RBMRecommender"


def job(name, n_rows, n_columns):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(n_rows, 3)) @ generator.normal(size=(3, n_columns))
    X += generator.normal(size=X.shape)
    model = getattr(skrbm, name)(random_state=0)
    y = X[:, 0] > 0 if is_classifier(model) else X[:, :2] @ [1, 1]
    if name in OF_BITS + OF_COUNTS:
        X = 1.0 * (X > 0 if name in OF_BITS else np.digitize(X, [1, 2, 3]))
    if name == "RBMImputer":
        X[generator.random(X.shape) < 0.1] = np.nan
    parameters = model.get_params()
    model.set_params(**{k: x for k, x in TRAINING.items() if k in parameters})
    if "rbm" in parameters:
        model.set_params(rbm=skrbm.MixedRBM(128, **TRAINING))

    def run():
        model.fit(X, y)
        if name == "RBMSynthesizer":
            return model.sample(n_rows)
        return (getattr(model, "predict", None) or model.transform)(X)

    return run


def costs(run):
    """The seconds and the peak bytes. The traced run also does any compiling."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([timed(run)[0], peak])


def main():
    warnings.simplefilter("ignore")
    rows, labels = {}, ["rows: time", "memory", "columns: time", "memory "]
    for name in sys.argv[1:] or skrbm.__all__:
        costs(job(name, N_ROWS // 4, N_COLUMNS))  # Imports are no part of the peak.
        usual, *larger = (
            costs(job(name, a * N_ROWS, b * N_COLUMNS))
            for a, b in [(1, 1), (10, 1), (1, 10)]
        )
        rows[name] = {"seconds": usual[0], "MB": usual[1] / 2**20}
        rows[name] |= dict(zip(labels, np.ravel(larger / usual), strict=True))
    show(f"{N_ROWS} rows of {N_COLUMNS} columns, and ten times either over that", rows)


if __name__ == "__main__":
    main()
