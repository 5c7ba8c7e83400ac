"""A missing optional package gets a message that names its extra.

Matplotlib's is in test_plot.py.
"""

import pickle
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from skrbm import BernoulliRBM, MixedRBM

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())


def names_the_extra(extra):
    assert extra in PROJECT["project"]["optional-dependencies"]
    return pytest.raises(ImportError, match=rf"skrbm\[{extra}\]")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_model_fitted_on_a_frame_loads_without_its_library(library, monkeypatch):
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    frame = make({"pet": ["cat", "dog", "cat"]})
    stored = pickle.dumps(MixedRBM(2, n_iter=1).fit(frame))
    monkeypatch.setitem(sys.modules, library, None)
    model = pickle.loads(stored)
    with names_the_extra(library):
        model.sample(n_steps=1)


def test_fitting_to_a_dask_array_needs_distributed(monkeypatch):
    X = pytest.importorskip("dask.array").from_array(np.eye(4))
    monkeypatch.setitem(sys.modules, "distributed", None)
    with names_the_extra("dask"):
        BernoulliRBM(2).fit(X)
