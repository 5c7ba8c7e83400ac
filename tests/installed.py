"""The main jobs, on an installed package that has no extras: `make install-check`."""

import sys
from importlib import resources
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, load_iris

import skrbm
from skrbm.plot import FiltersDisplay


def check_the_install():
    assert Path(skrbm.__file__).is_relative_to(sys.prefix)
    assert (resources.files(skrbm) / "py.typed").is_file()
    assert not any(map(find_spec, ["matplotlib", "dask", "pandas", "polars", "torch"]))


def check_bits():
    X = load_digits().data > 8
    rbm = skrbm.BernoulliRBM(32, n_iter=10, random_state=0).fit(X)
    assert rbm.transform(X).shape == (len(X), 32)
    assert rbm.score(X) > -23  # Independent pixels score −25.
    assert abs(rbm.sample(200).mean() - X.mean()) < 0.03
    try:
        FiltersDisplay.from_estimator(rbm)
    except ImportError as error:
        assert "skrbm[plot]" in str(error)  # noqa: PT017
    else:
        raise AssertionError("Plotting worked without Matplotlib.")


def check_tables():
    iris = load_iris()
    names = iris.target_names[iris.target]
    classifier = skrbm.RBMClassifier(16, random_state=0).fit(iris.data, names)
    assert classifier.score(iris.data, names) > 0.9

    table = np.column_stack([iris.data.astype(object), names])
    rbm = skrbm.MixedRBM(16, random_state=0).fit(table)
    assert set(rbm.sample(100)[:, -1]) == set(names)
    table[:, -1] = None
    assert np.mean(rbm.impute(table)[:, -1] == names) > 0.8


if __name__ == "__main__":
    check_the_install()
    check_bits()
    check_tables()
