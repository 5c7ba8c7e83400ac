"""A stored model answers, and trains on, as if it had never left memory."""

import copy
import gzip
import io
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from pandas.testing import assert_index_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import skrbm
from skrbm._columns import frames
from skrbm._estimators import migrations
from skrbm._estimators.base import FORMAT
from tests.small_models import (
    CONDITIONAL,
    FOR_TABLES,
    NAMES,
    NEWER,
    WRAPPERS,
    answers,
    assert_same,
    first_answer,
    fitted,
    having,
    make_gap,
    rows_for,
    small,
    train_on,
)
from tests.stored.make import FOLDER, SETTINGS, table

every_estimator = pytest.mark.parametrize("name", NAMES)


def load_with_skops(path):
    own = [x for x in skops.io.get_untrusted_types(file=path) if x.startswith("skrbm.")]
    return skops.io.load(path, trusted=own)


#: How to write a model to a path, and how to read it back.
WAYS = {
    "pickle": (
        lambda model, path: path.write_bytes(pickle.dumps(model)),
        lambda path: pickle.loads(path.read_bytes()),
    ),
    "joblib": (joblib.dump, joblib.load),
    "mapped": (joblib.dump, lambda path: joblib.load(path, mmap_mode="r")),
    "skops": (skops.io.dump, load_with_skops),
}


def later_life(model):
    """Answers now, unseeded draws, and answers after more training."""
    X, y = rows_for(type(model).__name__, seed=1)
    make_gap(type(model).__name__, X)
    stages = [answers(model, X)]
    if hasattr(model, "gibbs"):
        stages.append({"gibbs": np.asarray(model.gibbs(X))})
    return [*stages, answers(train_on(model, X, y), X)]


def live_on(folder):
    """What the other process does."""
    lives = {
        (name, way): later_life(load(Path(folder, f"{name}.{way}")))
        for name in NAMES
        for way, (_, load) in WAYS.items()
    }
    Path(folder, "lives").write_bytes(pickle.dumps(lives))


@pytest.fixture(scope="module")
def lives(tmp_path_factory):
    """`later_life` of each model here, and of each stored copy in another process."""
    folder, here = tmp_path_factory.mktemp("models"), {}
    for name in NAMES:
        model = fitted(name, **SETTINGS.get(name, {}))[0]
        for way, (dump, _) in WAYS.items():
            dump(model, folder / f"{name}.{way}")
        here[name] = later_life(model)
    code = (
        f"from tests.estimators.test_storage import live_on; live_on({str(folder)!r})"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=FOLDER.parents[1])
    return here, pickle.loads((folder / "lives").read_bytes())


@every_estimator
@pytest.mark.parametrize("way", WAYS)
def test_another_process_answers_and_trains_on_identically(lives, name, way):
    here, there = lives
    for actual, expected in zip(there[name, way], here[name], strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("name", having("log_partition"))
def test_an_annealed_log_z_is_the_same_after_loading(name):
    model, run = fitted(name)[0], {"method": "ais", "n_steps": 5, "n_chains": 8}
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.log_partition(**run) == model.log_partition(**run)


def modules_named_by(stored):
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(stored)).load()
    return modules


def assert_plain(stored):
    """With no class of scikit-learn or pandas, a file suits any version of them."""
    public = {"skrbm", "skrbm.units", "skrbm.algorithms", "skrbm.optimizers"}
    named = modules_named_by(stored)
    assert "skrbm" in named
    assert {module for module in named if not module.startswith("numpy")} <= public


@every_estimator
def test_the_state_names_only_numpy_and_public_classes(name):
    X, y = rows_for(name)
    make_gap(name, X)
    frame = pd.DataFrame(X, columns=list("abcde")).convert_dtypes()
    if name in FOR_TABLES:
        frame = frame.astype({"a": "category"})
    model = small(name, **SETTINGS.get(name, {}))
    if name not in WRAPPERS:
        model.set_output(transform="pandas")
    answers(model.fit(frame, pd.Series(y).astype(str)), frame)  # This fills the cache.
    assert_plain(pickle.dumps(model))


#: Five names of columns each.
HEADERS = {
    "dates": pd.date_range("2021-03-26", periods=5, tz="Europe/Paris"),
    "naive": pd.to_datetime(["2021", "2022", "2023", "2024", None]),
    "durations": pd.to_timedelta(range(5), unit="h"),
    "months": pd.period_range("2021-01", periods=5, freq="M"),
    "bands": pd.interval_range(pd.Timestamp("2021"), periods=5),
    "pairs": pd.MultiIndex.from_product([["sum"], pd.date_range("2021", periods=5)]),
    "mixed": pd.Index([True, False, None, 2.5, (7, "a")], dtype=object),
}


def through_skops(model):
    assert_plain(pickle.dumps(model))
    stored = skops.io.dumps(model)
    own = [x for x in skops.io.get_untrusted_types(data=stored) if "skrbm." in x]
    return skops.io.loads(stored, trusted=own)


@every_estimator
def test_every_estimator_is_stored_with_names_that_are_not_text(name):
    X, y = rows_for(name)
    X = pd.DataFrame(X, columns=HEADERS["pairs"]).infer_objects()
    y = pd.DataFrame({X.columns[0]: y}) if name in CONDITIONAL else y
    model = small(name).fit(X, y)
    assert_same(answers(through_skops(model), X), answers(model, X))


@pytest.mark.parametrize("names", HEADERS.values(), ids=list(HEADERS))
def test_names_of_any_type_come_back_from_a_file(names):
    X = pd.DataFrame(rows_for("GaussianRBM")[0], columns=names)
    model = small("MixedRBM", visible_types={names[1]: "binned"}).fit(X)
    loaded = through_skops(model)
    assert loaded.visible_types == model.visible_types
    assert loaded.visible_types_ == model.visible_types_
    assert_index_equal(
        loaded.sample(n_steps=1).columns, model.sample(n_steps=1).columns
    )


def test_the_version_moves_with_the_changelog_and_the_format():
    changes = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    sections = changes.split("\n## ")[1:]
    assert sections[0].split()[0] == skrbm.__version__
    formats = [re.findall(r"stored in format (\d+)", text) for text in sections]
    assert all(len(own) <= 1 for own in formats)
    assert [int(x) for own in formats for x in own] == [*range(FORMAT, 2, -1)]


@every_estimator
def test_a_newer_format_is_refused(name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("skrbm._estimators.base.FORMAT", FORMAT + 1)
        stored = pickle.dumps(fitted(name)[0])
    with pytest.raises(ValueError, match=f"format {FORMAT + 1}, .* Upgrade skrbm"):
        pickle.loads(stored)


@every_estimator
def test_an_unfitted_model_is_stored_unfitted(name):
    X, y = rows_for(name)
    loaded = pickle.loads(pickle.dumps(small(name)))
    with pytest.raises(NotFittedError):
        first_answer(loaded, X)
    assert_same(answers(loaded.fit(X, y), X), answers(clone(loaded).fit(X, y), X))


@every_estimator
def test_training_a_shallow_copy_leaves_the_original_alone(name):
    model, X, y = fitted(name)
    before = pickle.dumps(model)
    train_on(copy.copy(model), X, y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("name", "version"),
    [(x, n) for x in NAMES for n in range(1 + (x in NEWER), FORMAT + 1)],
)
@pytest.mark.filterwarnings("error")
def test_files_of_every_format_answer_as_they_did_and_train_on(name, version):
    path = FOLDER / f"format_{version}" / name
    record = json.loads(path.with_suffix(".json").read_text())
    stored = gzip.decompress(path.with_suffix(".pickle.gz").read_bytes())
    assert_plain(stored)
    model, X = pickle.loads(stored), table(name, record["X"])
    assert model.get_params().keys() >= type(model)().get_params().keys()
    assert_same(answers(model, X, draws=False), record["answers"], 1e-5)
    for x in answers(train_on(model, X, record["y"]), X).values():
        assert not pd.isna(x).any()


@pytest.mark.parametrize(
    ("library", "stored", "cells", "dtype"),
    [
        ("pandas", {"name": "UInt8", "storage": "uint8"}, [1.0, 2.0], "UInt8"),
        ("pandas", {"name": "int64", "storage": "int64"}, [1.0, 2.5], "float64"),
        ("pandas", {"name": "bool", "storage": "bool"}, [0.0, 0.5], "float64"),
        ("pandas", {"name": "string[python]", "storage": None}, [*"ab"], "string"),
        ("pandas", {"categories": [*"ba"], "ordered": True}, [*"ab"], "category"),
        ("polars", {"name": "Int16"}, [1.0, 2.0], "Int16"),
        ("polars", {"name": "Boolean"}, [True, False], "Boolean"),
        ("polars", {"name": "Decimal"}, [1.5, 2.25], "Float64"),
        ("polars", {"categories": [*"ba"]}, [*"ab"], "Enum(categories=['b', 'a'])"),
    ],
)
def test_the_dtypes_of_format_1_give_the_same_columns(library, stored, cells, dtype):
    own = migrations._dtype(stored, library)
    series = frames.build(frames.objects(np.array(cells), own), own, library)
    assert (series.to_list(), str(series.to_native().dtype)) == (cells, dtype)


def test_a_synthesizer_of_format_2_keeps_its_rules():
    path = FOLDER / "format_2" / "RBMSynthesizer_rules.pickle.gz"
    model = pickle.loads(gzip.decompress(path.read_bytes()))
    assert (model.entity_, model.min_count) == (None, 5)
    for conditions in (None, {"country": "AT", "end": 500}):
        rows = model.sample(200, conditions=conditions).dropna()
        assert rows["order_id"].min() >= 120
        assert (rows["city"] == "Graz").equals(rows["country"] == "AT")
        assert rows["gross"].equals(2 * rows["net"])
        assert (rows["end"] - rows["start"]).between(1, 4).all()


def layout(state):
    """The names in a state, at every depth at which they do not come from the data."""
    if hasattr(state, "get_params"):
        state = state.__getstate__()
    if isinstance(state, dict):
        return {name: layout(x) for name, x in state.items()}
    if isinstance(state, list) and state and hasattr(state[0], "get_params"):
        return [layout(x) for x in state]
    return None


@pytest.mark.parametrize("name", sorted({*NAMES} - {*NEWER}))
def test_a_model_of_format_1_trains_on_as_one_of_format_2_does(name):
    """The files of these two are of the same fits, so no piece of state may be lost."""
    ends = []
    for path in (FOLDER / f"format_{n}" / name for n in (1, 2)):
        record = json.loads(path.with_suffix(".json").read_text())
        model = pickle.loads(
            gzip.decompress(path.with_suffix(".pickle.gz").read_bytes())
        )
        X = table(name, record["X"])
        ends.append(answers(train_on(model, X, record["y"]), X))
        if (
            name == "BoltzmannMachine"
        ):  # Format 1 kept no states for samples to start at.
            del ends[-1]["sample"]
    assert_same(*ends, 1e-5)


@every_estimator
def test_what_is_stored_changes_only_with_the_format_number(name):
    path = FOLDER / f"format_{FORMAT}" / name
    record = json.loads(path.with_suffix(".json").read_text())
    stored = pickle.loads(gzip.decompress(path.with_suffix(".pickle.gz").read_bytes()))
    refitted = clone(stored).fit(table(name, record["X"]), record["y"])
    assert layout(refitted) == layout(stored)
