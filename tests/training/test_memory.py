import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from skrbm import BernoulliRBM, BoltzmannMachine, DBNClassifier, GaussianRBM, MixedRBM
from skrbm._training import memory
from tests.small_models import CONDITIONAL, fitted, having


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM, BoltzmannMachine])
def test_a_model_beyond_memory_is_refused_and_the_last_fit_kept(kind):
    X = np.eye(10, 1000)
    model = kind(3, n_iter=1, random_state=0).fit(X)
    before = model.transform(X)
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 hidden.*n_components"):
        model.set_params(n_components=10**12).fit(X)
    np.testing.assert_array_equal(model.transform(X), before)


def test_couplings_between_visible_units_count():
    with pytest.raises(MemoryError, match="10,000,000 visible"):
        BoltzmannMachine(0).fit(sparse.eye_array(1, 10**7, format="csr"))


def test_chains_count_even_if_the_rows_are_few():
    with pytest.raises(MemoryError, match="batch_size"):
        BernoulliRBM(batch_size=10**12).fit(np.eye(4))


def test_backprop_is_refused_before_any_layer_is_trained(capsys):
    with pytest.raises(MemoryError, match="hidden_layer_sizes"):
        DBNClassifier((3, 10**12), verbose=1).fit(np.eye(4), [0, 0, 1, 1])
    assert not capsys.readouterr().out


@pytest.mark.parametrize("name", sorted({*having("sample")} - {*CONDITIONAL}))
def test_a_sample_beyond_memory_is_refused(name):
    with pytest.raises(MemoryError, match=r"1,000,000,000,000,000 rows.* n_samples"):
        fitted(name)[0].sample(10**15)


@pytest.mark.parametrize("argument", ["n_chains", "n_steps"])
def test_annealing_beyond_memory_is_refused(argument):
    with pytest.raises(MemoryError, match=f"{argument}={10**15}"):
        fitted("BernoulliRBM")[0].log_partition("ais", **{argument: 10**15})


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/pod/job", "pod/memory.max"),
        ("0::/seen/from/the/host", "memory.max"),
        ("4:memory:/job", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_containers_limit_counts(line, file, tmp_path, monkeypatch):
    for name, text in {
        "groups": line,
        "pod/job/memory.max": "max",
        file: 2**28,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "GROUPS", tmp_path / "groups")
    monkeypatch.setattr(memory, "LIMITS", tmp_path)
    with pytest.raises(MemoryError, match=r"process may use 0\.2 GiB"):
        BoltzmannMachine(0).fit(np.eye(2, 5000))


@pytest.fixture(scope="module")
def wide_model():
    return BernoulliRBM(1, n_iter=0).fit(sparse.eye_array(2, 200_000, format="csr"))


@pytest.mark.parametrize("method", ["impute", "sample_conditional", "gibbs"])
def test_a_dense_answer_beyond_memory_is_refused(wide_model, method):
    with pytest.raises(MemoryError, match=r"5,000,000 rows.*at a time"):
        getattr(wide_model, method)(sparse.eye_array(5 * 10**6, 200_000, format="csr"))


def test_rows_from_features_beyond_memory_are_refused(wide_model):
    with pytest.raises(MemoryError, match=r"5,000,000 rows.*at a time"):
        wide_model.inverse_transform(np.zeros((5 * 10**6, 1)))


def test_features_beyond_memory_are_refused():
    model = BernoulliRBM(10**5, n_iter=0, batch_size=1, algorithm="cd").fit([[0]])
    with pytest.raises(MemoryError, match=r"10,000,000 rows.*at a time"):
        model.transform(np.zeros((10**7, 1), dtype=bool))


@pytest.mark.parametrize("method", ["impute", "sample_conditional", "reconstruct"])
def test_rows_are_filled_without_an_array_of_rows_by_categories(method):
    n = 3000
    rows = np.c_[np.arange(n), np.arange(n) % 7 / 2]
    model = MixedRBM(2, n_iter=0, visible_types={0: "categorical"}).fit(rows)
    rows[0, 1] = np.nan
    getattr(model, method)(rows[:2])
    tracemalloc.start()
    getattr(model, method)(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n * n
