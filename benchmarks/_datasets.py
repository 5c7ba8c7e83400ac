"""Data sets on which the defaults are judged, each as training and held-out rows."""

import numpy as np
import pandas as pd
from _common import load_bits, load_mnist
from sklearn.datasets import load_breast_cancer, load_digits, load_wine


def split(X, n_train, n_held=2000):
    order = np.random.default_rng(0).permutation(len(X))
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    return rows[order[:n_train]], rows[order[n_train : n_train + n_held]]


def stored(name):
    def load(folder):
        train, _, test = load_bits(folder, name)
        return train, test[:5000]

    return load


def zeros_and_ones(folder):
    X, y = load_mnist(folder)[:2]
    (a, held_a), (b, held_b) = (
        split(X[y == digit] > 0.5, 3 * n, n) for digit, n in [(0, 300), (1, 700)]
    )
    return np.r_[a, b], np.r_[held_a, held_b]


def enlarged_digits(times):
    images = np.kron(load_digits().images > 8, np.ones((1, times, times)))
    return lambda folder: split(images.reshape(len(images), -1), 1350)


def shrunk(name, times, n_train):
    def load(folder):
        side = 28 // times
        blocks = load_bits(folder, name)[0].reshape(-1, side, times, side, times)
        return split(blocks.mean(axis=(2, 4)).reshape(-1, side**2) > 0.4, n_train)

    return load


def generated(n_rows, width, density=0.5, n_clusters=1, noise=1.0, repeats=1):
    """Clusters in unequal shares, with a share `noise` of the cells drawn afresh."""

    def load(folder):
        generator, n = np.random.default_rng(n_rows + width), n_rows + 2000
        rates = density * generator.uniform(0.3, 1.7, width)
        patterns = generator.random((n_clusters, width)) < rates
        shares = generator.dirichlet(np.full(n_clusters, 2.0))
        X = patterns[generator.choice(n_clusters, n, p=shares)]
        fresh = generator.random((n, width)) < rates
        X = np.where(generator.random((n, width)) < noise, fresh, X)
        return split(np.repeat(X, repeats, axis=1), n_rows)

    return load


def reals(n_rows, width, n_clusters=1, distance=0.0):
    def load(folder):
        generator, n = np.random.default_rng(n_rows + width), n_rows + 2000
        centres = distance * generator.normal(size=(n_clusters, width))
        shares = generator.dirichlet(np.full(n_clusters, 2.0))
        X = centres[generator.choice(n_clusters, n, p=shares)]
        return split(pd.DataFrame(X + generator.normal(size=X.shape)), n_rows)

    return load


def table(name, n_train):
    return lambda folder: split(
        pd.read_csv(folder / f"{name}.csv.gz").dropna(), n_train
    )


def inputs(name, width, n_train):
    def load(folder):
        with np.load(folder / f"{name}.npz") as arrays:
            X = np.r_[arrays["X_train"], arrays["X_test"]][:, :width]
        return split(pd.DataFrame(X), n_train)

    return load


def bundled(load, n_train):
    return lambda folder: split(load(as_frame=True).data, n_train)


#: The rules for "auto" were chosen on these. Arrays are bits, and frames are tables.
DEVELOPMENT = {
    **{
        name: stored(name)
        for name in [
            *(f"nade_{x}" for x in ["adult", "connect4", "dna", "mushrooms", "nips"]),
            "twenty_plants",
            "genomes_805",
            "caltech101_silhouettes28",
        ]
    },
    "zeros_and_ones": zeros_and_ones,
    "digits": enlarged_digits(1),
    "digits_16x16": enlarged_digits(2),
    "digits_24x24": enlarged_digits(3),
    "6_bits_15_times": generated(1500, 6, repeats=15),
    "20_rows_of_2000": generated(20, 2000),
    "100_rows_of_300": generated(100, 300, 0.2),
    "3_faint_clusters": generated(200, 200, 0.3, n_clusters=3, noise=0.75),
    "sparse_700_rows": generated(700, 5000, 0.005, n_clusters=4, noise=0.6),
    "10_rows_of_reals": reals(10, 3),
    "wine": bundled(load_wine, 120),
    "breast_cancer": bundled(load_breast_cancer, 400),
    "splice": table("splice", 1500),
}
#: And not on these.
SET_ASIDE = {
    **{name: stored(name) for name in ["twenty_accidents", "twenty_nltcs"]},
    "jsb_chorales": stored("jsb_chorales"),
    "mnist_14x14": shrunk("mnist", 2, 5000),
    "silhouettes_7x7": shrunk("caltech101_silhouettes28", 4, 2500),
    "12_clusters": generated(3000, 200, n_clusters=12, noise=0.2),
    "3_clusters_4_times": generated(400, 30, 0.3, n_clusters=3, noise=0.4, repeats=4),
    "250_rows_of_400": generated(250, 400, 0.15),
    "4_faint_clusters": generated(350, 150, 0.4, n_clusters=4, noise=0.8),
    "30_rows_of_12": generated(30, 12),
    "5_real_clusters": reals(1000, 6, n_clusters=5, distance=4),
    "emotions_30_columns": inputs("multilabel_emotions", 30, 400),
    "yeast_10_columns": inputs("multilabel_yeast", 10, 1200),
}
