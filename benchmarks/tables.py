"""GaussianRBM, MixedRBM and CategoricalRBM at their defaults, as models of real tables.

    python benchmarks/tables.py DATA [real] [census] [protein]

DATA is a folder with adult_census.csv.gz and pf00014_kunitz.npz. Times are of the
processor, on one thread.
"""

import numpy as np
import pandas as pd
from _common import cpu_timed, parts_parser
from _tables import read_census, show
from scipy import stats
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from skrbm import CategoricalRBM, GaussianRBM, MixedRBM


def real_fold(X, y, train, test, rbm):
    scaler = StandardScaler().fit(X[train])
    Z, shift = scaler.transform(X), np.log(scaler.scale_).sum()
    mixtures = [GaussianMixture(k, random_state=0).fit(Z[train]) for k in range(1, 6)]
    H = rbm.fit(X[train]).transform(X)
    log_z = rbm.log_partition(n_steps=500, n_chains=64)
    return {
        "scaler accuracy": LogisticRegression()
        .fit(Z[train], y[train])
        .score(Z[test], y[test]),
        "RBM accuracy": LogisticRegression(max_iter=1000)
        .fit(H[train], y[train])
        .score(H[test], y[test]),
        "diagonal": stats.norm.logpdf(Z[test]).sum(axis=1).mean() - shift,
        "full": mixtures[0].score(Z[test]) - shift,
        "mixture": min(mixtures, key=lambda m: m.bic(Z[train])).score(Z[test]) - shift,
        "RBM": rbm.log_likelihood(X[test], log_partition=log_z).mean(),
        "log Z error": log_z.stderr,
    }


def real(args):
    """Features and held-out densities of raw columns, over five folds."""
    rows = {}
    for name in ("iris", "wine", "breast_cancer"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        folds = [
            real_fold(X, y, *fold, GaussianRBM(random_state=0))
            for fold in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
        ]
        rows[name] = pd.DataFrame(folds).mean()
    show("Accuracy, and log-likelihood in nats a row", rows)


def table_encoder(table):
    numbers = table.select_dtypes("number").columns
    return make_column_transformer(
        (StandardScaler(), numbers),
        (OneHotEncoder(handle_unknown="ignore"), table.columns.drop(numbers)),
        sparse_threshold=0,
    )


def census_report(train, test, samples):
    def accuracy(rows):
        X = rows.drop(columns="income")
        model = make_pipeline(table_encoder(X), LogisticRegression(max_iter=1000))
        return model.fit(X, rows["income"]).score(test, test["income"])

    def shares(column):
        return column.value_counts(normalize=True)

    encoder = table_encoder(train).fit(train)
    neighbours = NearestNeighbors(n_neighbors=1).fit(encoder.transform(train))

    def distance(rows):
        return np.median(neighbours.kneighbors(encoder.transform(rows[:1000]))[0])

    return {
        "worst share": max(
            shares(train[name]).sub(shares(samples[name]), fill_value=0).abs().max()
            for name in train.select_dtypes(exclude="number")
        ),
        "accuracy": accuracy(samples),
        "distance to training rows": distance(samples),
    }


def census(args):
    """Synthetic census rows, beside real held-out ones."""
    train, test = read_census(args.data)
    seconds, rbm = cpu_timed(MixedRBM(random_state=0).fit, train)
    sampling, samples = cpu_timed(rbm.sample, 6000)
    held_out = census_report(train, test, test) | {"accuracy": np.nan}
    real_rows = census_report(train, test, train)["accuracy"]
    rows = {
        "samples": census_report(train, test, samples)
        | {"fit s": seconds, "sample s": sampling},
        "real rows": held_out | {"accuracy": real_rows},
    }
    show("Census", rows)


def protein_report(train, rows):
    def one_hot(X):
        return np.eye(21, dtype=np.float32)[X].reshape(len(X), -1)

    site = np.repeat(np.arange(train.shape[1]), 21)
    pairs = site[:, None] < site
    ours, theirs = (
        np.cov(one_hot(X).T, dtype=np.float32)[pairs] for X in (rows, train)
    )
    matches = (one_hot(rows[:1000]) @ one_hot(train).T).max(axis=1)
    return {
        "Pearson": np.corrcoef(ours, theirs)[0, 1],
        "sites from the nearest training row": train.shape[1] - matches.mean(),
    }


def protein(args):
    """Connected pair correlations of the Kunitz domain."""
    X = np.load(args.data / "pf00014_kunitz.npz")["X"]
    train, test = train_test_split(X, test_size=0.2, random_state=0)
    seconds, rbm = cpu_timed(CategoricalRBM(random_state=0).fit, train)
    sampling, samples = cpu_timed(rbm.sample, 4000)
    rows = {
        "samples": protein_report(train, samples)
        | {"fit s": seconds, "sample s": sampling},
        "held-out rows": protein_report(train, test),
    }
    show("Kunitz domain", rows)


if __name__ == "__main__":
    args = parts_parser(__doc__.splitlines()[0], real, census, protein).parse_args()
    with threadpool_limits(1):
        for part in args.parts:
            part(args)
