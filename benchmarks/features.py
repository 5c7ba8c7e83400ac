"""Features from BernoulliRBM beside scikit-learn's, from the same call.

python benchmarks/features.py DATA [epochs] [others]

A logistic regression on 64 features is fitted on up to 2,000 rows, and tested on more.
"""

import warnings

import numpy as np
import pandas as pd
from _common import load_mnist, parts_parser
from _tables import show
from joblib import Memory
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skrbm import BernoulliRBM

N_ROWS = 2000


def shapes(generator, n_rows=4000):
    """Solid rectangles of any size, with a part flipped for each bit of the class."""
    down, across = np.abs(np.mgrid[:28, :28] - 13.5)
    sizes = generator.integers(3, 13, (2, n_rows, 1, 1))
    X, y = (down < sizes[0]) & (across < sizes[1]), generator.integers(8, size=n_rows)
    for bit, part in enumerate([down < 1, across < 1, np.minimum(down, across) > 10]):
        X ^= part & (y[:, None, None] >> bit & 1 > 0)
    return (X ^ (generator.random(X.shape) < 0.02)).reshape(n_rows, -1), y


def sets(folder):
    """Each one's name, shuffled bits and classes."""
    generator, digits = np.random.default_rng(0), load_digits()
    news = np.load(folder / "20news_w1000.npz")
    words = sparse.csr_array(
        tuple(news[f"train_{x}"] for x in ("data", "indices", "indptr"))
    )
    outlines = np.load(folder / "caltech101_silhouettes28.npz")
    splice = pd.read_csv(folder / "splice.csv.gz")
    images, labels = load_mnist(folder)[:2]
    for name, X, y in [
        ("shapes", *shapes(generator)),
        ("digits", digits.data > 7, digits.target),
        ("mnist", images > 0.5, labels),
        ("silhouettes", outlines["X_train"], outlines["y_train"]),
        ("splice", pd.get_dummies(splice.drop(columns="class")), splice["class"]),
        ("news", words.toarray() > 0, news["y_train"]),
    ]:
        rows = generator.permutation(len(y))[: 2 * N_ROWS]
        yield name, np.asarray(X)[rows].astype(float), np.asarray(y)[rows]


def accuracy(rbm, X, y):
    model, n = make_pipeline(rbm, LogisticRegression(max_iter=300)), len(y) // 2
    return model.fit(X[:n], y[:n]).score(X[n:], y[n:])


def compare(args, calls):
    rows = {}
    for name, X, y in sets(args.data):
        rows[name, "skrbm"], rows[name, "scikit-learn"] = ours, theirs = {}, {}
        for key, value in calls:
            own = {"n_components": 64, "random_state": args.seed, key: value}
            ours[f"{key}={value}"] = accuracy(BernoulliRBM(**own), X, y)
            own.pop("algorithm", None)
            theirs[f"{key}={value}"] = Memory(args.cache, verbose=0).cache(accuracy)(
                neural_network.BernoulliRBM(**own), X, y
            )
    show("Accuracy", rows)


def epochs(args):
    """With n_iter alone."""
    compare(args, [("n_iter", n) for n in (5, 10, 20)])


def others(args):
    """With batch_size or algorithm alone."""
    calls = (
        ("batch_size", 10),
        ("batch_size", 256),
        ("algorithm", "cd"),
        ("algorithm", "pcd"),
    )
    compare(args, calls)


def main():
    arguments = parts_parser(__doc__.splitlines()[0], epochs, others)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--cache", help="a folder to keep scikit-learn's results in")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    for part in args.parts:
        part(args)


if __name__ == "__main__":
    main()
