"""Whole calls at the defaults, each beside the peer that a user would pick.

A job takes the folder of data sets and a seed. It gives its seconds, and the quality
of its result, which its docstring names.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from _common import load_bits, timed
from _synthesizers import sequential_trees
from _tables import as_codes, halves, labels_of, read_census
from imputation import errors, hide
from outliers import corrupt
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
)
from sklearn.impute import IterativeImputer
from sklearn.metrics import average_precision_score, log_loss

import skrbm
from skrbm.diagnostics import sample_report

N_ROWS = 5000


@cache
def credit(folder):
    """Rows to fit, and as many others."""
    return [x[:N_ROWS] for x in halves(folder, "credit", 0)]


def wide(folder):
    """1,000 rows of 300 skewed columns, which ten factors drive."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1000, 10)) @ generator.normal(size=(10, 300))
    return [pd.DataFrame(np.exp((X + generator.normal(size=X.shape)) / 5))]


def images(folder, seed, peer=False):
    """test log-likelihood"""
    train, _, test = load_bits(folder, "mnist")
    model = (neural_network if peer else skrbm).BernoulliRBM(random_state=seed)
    seconds, _ = timed(model.fit, train[:N_ROWS])
    arrays = model.components_, model.intercept_visible_, model.intercept_hidden_
    model = skrbm.BernoulliRBM.from_parameters(*arrays) if peer else model
    log_z = model.log_partition("ais", n_steps=2000, n_chains=64)
    return seconds, model.log_likelihood(test[:2000], log_partition=log_z).mean()


def digits(folder, seed):
    """log-likelihood"""
    X = load_digits().data > 8
    return timed(lambda: skrbm.BernoulliRBM(random_state=seed).fit(X).score(X))


def imputer(table, folder, seed, peer=False):
    """RMSE"""
    given = hide(truth := table(folder)[0], np.random.default_rng(seed))
    trees = IterativeImputer(HistGradientBoostingRegressor(), random_state=seed)
    model = trees if peer else skrbm.RBMImputer(random_state=seed)
    seconds, filled = timed(model.fit_transform, as_codes(given, given))
    return seconds, errors(truth, given, pd.DataFrame(filled, *truth.axes))[0]


def detector(table, folder, seed, peer=False):
    """average precision"""
    rows, cells = corrupt(table(folder)[0], seed)
    model = (IsolationForest if peer else skrbm.RBMOutlierDetector)(random_state=seed)
    seconds, _ = timed(model.fit_predict, rows)
    oddness = -model.score_samples(rows)
    return seconds, average_precision_score(cells.any(axis=1), oddness)


def synthesizer(folder, seed, peer=False):
    """AUC of telling drawn rows from real ones"""

    def own(train, n_rows, seed):
        return skrbm.RBMSynthesizer(random_state=seed).fit(train).sample(n_rows)

    train, held = credit(folder)
    seconds, drawn = timed(sequential_trees if peer else own, train, N_ROWS, seed)
    return seconds, sample_report(train, drawn, held).detection_auc


def classifier(folder, seed, peer=False):
    """test log loss"""
    train, test = read_census(folder)
    table = pd.concat([train[:20_000], test])
    X = table.astype(dict.fromkeys(labels_of(table), "category"))
    y = X.pop("income")
    kind = HistGradientBoostingClassifier if peer else skrbm.RBMClassifier
    seconds, model = timed(kind(random_state=seed).fit, X[:20_000], y[:20_000])
    return seconds, log_loss(y[20_000:], model.predict_proba(X[20_000:]))


#: Each job, and the name of its peer.
JOBS = {
    "images": (images, "scikit-learn's RBM"),
    "digits": (digits, None),
    "imputer": (partial(imputer, credit), "IterativeImputer with trees"),
    "detector": (partial(detector, credit), "IsolationForest"),
    "synthesizer": (synthesizer, "sequential trees"),
    "classifier": (classifier, "boosted trees"),
    "wide_imputer": (partial(imputer, wide), None),
    "wide_detector": (partial(detector, wide), "IsolationForest"),
}
