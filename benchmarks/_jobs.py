"""Whole calls to time. Each job gives its seconds, and the quality of its result."""

from functools import cache, partial

import numpy as np
import pandas as pd
from _common import load_bits, timed
from _peers import bare_products, fit_sklearn, fit_skrbm
from _tables import read_census
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from skrbm import MixedRBM, RBMClassifier


@cache
def mnist(folder):
    train, _, test = load_bits(folder, "mnist")
    return train[:10_000].astype(float), test[:2000]


@cache
def labelled(folder, name):
    if name == "digits":
        return train_test_split(*load_digits(return_X_y=True), random_state=0)
    train, test = read_census(folder)
    inputs = (X.drop(columns="income") for X in (train, test))
    return *inputs, train["income"], test["income"]


def likelihood(model, X):
    log_z = model.log_partition("ais", n_steps=1000, n_chains=64)
    return model.log_likelihood(X, log_partition=log_z).mean()


def bits(n_hidden, batch_size, folder, seed):
    """Test log-likelihood"""
    train, test = mnist(folder)
    seconds, model = timed(fit_skrbm, train, n_hidden, batch_size, 5, seed=seed)
    return seconds, partial(likelihood, model, test)


def table_model(folder, seed):
    model = MixedRBM(256, batch_size=128, n_iter=10, n_gibbs_steps=3, random_state=seed)
    table = read_census(folder)[0][:12_800]
    kinds = dict.fromkeys(table.select_dtypes("number"), "gaussian")
    return model.set_params(visible_types=kinds).fit(table)


def table_fit(folder, seed):
    """Test log-likelihood"""
    seconds, model = timed(table_model, folder, seed)
    return seconds, partial(likelihood, model, read_census(folder)[1][:2000])


def table_score(folder, seed):
    """Standard error of log Z"""
    model = table_model(folder, seed)
    seconds, _ = timed(model.score, read_census(folder)[1][:2000])
    return seconds, model.log_partition().stderr


def table_sample(folder, seed):
    """Largest error in a category's share"""
    seconds, drawn = timed(table_model(folder, seed).sample, 6000)
    real = read_census(folder)[0][:12_800].select_dtypes(exclude="number")
    shares = (
        [X[name].value_counts(normalize=True) for X in (real, drawn)] for name in real
    )
    return seconds, max(a.sub(b, fill_value=0).abs().max() for a, b in shares)


def classifier(name, folder, seed):
    """Test accuracy"""
    X_train, X_test, y_train, y_test = labelled(folder, name)
    seconds, model = timed(RBMClassifier(random_state=seed).fit, X_train, y_train)
    return seconds, model.score(X_test, y_test)


def bit_peers(n_hidden, batch_size, folder):
    X, settings = mnist(folder)[0], (n_hidden, batch_size, 5)
    return {
        "scikit-learn": timed(fit_sklearn, X, *settings)[0],
        "products": timed(bare_products, X, *settings)[0],
    }


def table_peers(folder):
    """Nine products an update: four up, three down and two for the gradient."""
    width = table_model(folder, 0).components_.shape[1]
    W, v, h = (np.ones(x, "f") for x in [(width, 256), (128, width), (128, 256)])

    def products():
        for _ in range(1000):
            for x, y in [(v, W)] * 4 + [(h, W.T)] * 3 + [(v.T, h)] * 2:
                x @ y

    return {"products": min(timed(products)[0] for _ in range(3))}


def trees(name, folder):
    X, _, y, _ = labelled(folder, name)
    X = pd.DataFrame(X)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return {"boosted trees": timed(HistGradientBoostingClassifier().fit, X, y)[0]}


#: Each job, and what times its peers.
JOBS = {
    "bits_256_10": (partial(bits, 256, 10), partial(bit_peers, 256, 10)),
    "bits_500_100": (partial(bits, 500, 100), partial(bit_peers, 500, 100)),
    "table_fit": (table_fit, table_peers),
    "table_score": (table_score, None),
    "table_sample": (table_sample, None),
    "digits": (partial(classifier, "digits"), partial(trees, "digits")),
    "census": (partial(classifier, "census"), partial(trees, "census")),
}
