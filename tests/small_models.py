"""A small model of every estimator, rows that suit it, and all that it can answer."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier

import skrbm

NAMES = skrbm.__all__
DEEP = ["DeepBeliefNetwork", "DBNClassifier"]
FOR_BITS = ["BernoulliRBM", "BoltzmannMachine", "DeepBoltzmannMachine"]
CLASSIFIERS = ["RBMClassifier", "DBNClassifier"]
#: Those that put an RBM to one use, and are no transformers.
WRAPPERS = ["RBMOutlierDetector", "RBMSynthesizer"]
#: Those of sparse rows.
FOR_ENTRIES = ["MultinomialRBM", "RBMRecommender"]
#: Those of targets given inputs.
CONDITIONAL = ["ConditionalRBM", "RBMRegressor"]
#: Those that format 1 did not have.
NEWER = [*WRAPPERS, *FOR_ENTRIES, *CONDITIONAL, "DeepBoltzmannMachine"]
#: Those that take any mix of bits, real numbers and categories.
FOR_TABLES = ["MixedRBM", "RBMImputer", "RBMClassifier", *DEEP, *WRAPPERS, *CONDITIONAL]

_ROW_METHODS = (
    "transform",
    "predict_proba",
    "score_samples",
    "free_energy",
    "impute",
    "recall",
    "predict_ratings",
)


def having(method):
    """The names of the estimators that have this method."""
    return [name for name in NAMES if hasattr(getattr(skrbm, name), method)]


def small(name, size=3, *, verbose=0, random_state=0, **training):
    """An unfitted estimator. A deep one has the `training` settings in each stage."""
    cls, training = getattr(skrbm, name), {"n_iter": 2} | training
    common = {"verbose": verbose, "random_state": random_state}
    if name == "RBMSynthesizer":  # Some tests have only two rows.
        common["min_count"] = 2
    if name in WRAPPERS:
        return cls(skrbm.MixedRBM(size, **training), **common)
    if name == "DeepBoltzmannMachine":
        return cls((size, size), **common, **training)
    if name not in DEEP:
        return cls(size, **common, **training)
    own = training if name in CLASSIFIERS else {}
    return cls((size, size), rbm=skrbm.MixedRBM(**training), **common, **own)


def rows_for(name, n_rows=40, seed=0):
    """X with the kinds of column that this estimator is for, and labels y."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 3
    bits = rng.random((n_rows, 5)) < np.array([0.1, 0.5, 0.9])[y, None]
    reals = 10 * y[:, None] + rng.normal(size=bits.shape)
    words = np.array(["ash", "elm", "oak", "yew"], dtype=object)[y[:, None] + bits]
    if name in FOR_TABLES:
        return np.hstack([words[:, :1], reals[:, :2], 1.0 * bits[:, 1:3]]), y
    if name in FOR_ENTRIES:
        return bits * (1.0 + y[:, None]), y
    return {"GaussianRBM": reals, "CategoricalRBM": words}.get(name, 1.0 * bits), y


def make_gap(name, X):
    """Empty one cell, in place. A count cannot be missing."""
    X[0, 1] = 0 if name == "MultinomialRBM" else np.nan


def fitted(name, **settings):
    """A small model, and the rows that it was fitted to."""
    X, y = rows_for(name)
    return small(name, **settings).fit(X, y), X, y


def first_answer(model, X):
    """The result of the first method that the model has."""
    method = next(m for m in (*_ROW_METHODS, "score") if hasattr(model, m))
    return getattr(model, method)(X)


def train_on(model, X, y):
    """Go on training in the way that the estimator offers. A plain stack has none."""
    if hasattr(model, "partial_fit"):
        return model.partial_fit(X, y)
    if "warm_start" in model.get_params():
        model.set_params(warm_start=True)
    return model.fit(X, y)


def answers(model, X, draws=True):
    """The result of each method that the model has, with seeds for those that draw."""
    results = {m: getattr(model, m)(X) for m in _ROW_METHODS if hasattr(model, m)}
    if isinstance(model, skrbm.RBMSynthesizer):
        results["score"] = [model.score(X)]
        if draws:  # Its rows have missing cells, as the data has.
            drawn = np.asarray(model.sample(3, random_state=0), dtype=object)
            results["sample"] = np.where(pd.isna(drawn), -1, drawn)
    elif type(model).__name__ in CONDITIONAL:
        results["predict"] = model.predict(X)
        if draws:
            results["sample"] = model.sample(X, random_state=0)
    elif draws:
        for method in ("gibbs", "gibbs_votes", "sample_conditional"):
            if hasattr(model, method):
                results[method] = getattr(model, method)(X, n_steps=2, random_state=0)
        if hasattr(model, "sample"):
            drawn = model.sample(3, n_steps=2, random_state=0)
            results["sample"] = drawn[0] if is_classifier(model) else drawn
    return {
        method: x.toarray() if sparse.issparse(x) else np.asarray(x)
        for method, x in results.items()
    }


def assert_same(actual, expected, tolerance=0):
    """Compare two results of `answers`, in which NaN is never right."""
    assert actual.keys() == expected.keys()
    for method, wanted in expected.items():
        given, wanted = actual[method], np.asarray(wanted, dtype=actual[method].dtype)
        assert given.shape == wanted.shape, method
        if given.dtype == object:
            is_text = np.vectorize(lambda cell: isinstance(cell, str))(wanted)
            assert_array_equal(given[is_text], wanted[is_text], err_msg=method)
            given, wanted = given[~is_text], wanted[~is_text]
        numbers = given.astype(float), wanted.astype(float)
        assert_allclose(*numbers, tolerance, tolerance, equal_nan=False, err_msg=method)


def spectra(n_rows, n_columns, seed=0):
    """Smooth curves with next to no noise, so that each column follows the last."""
    rng, places = np.random.default_rng(seed), np.linspace(0, 1, n_columns)
    shapes = np.array([1 + 0 * places, places, np.exp(-30 * (places - 0.4) ** 2)])
    sizes = rng.normal([3, 0.8, 0.2], [0.4, 0.1, 0.04], (n_rows, 3))
    return (sizes @ shapes + rng.normal(0, 0.002, (n_rows, n_columns))).round(5)
