"""The estimators on PyTorch, CuPy and array-api-strict arrays."""

import array_api_strict
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris

import skrbm
from skrbm._arrays import to_numpy
from skrbm._backends.captured import CapturedLearner

DIGITS, LABELS = load_digits(return_X_y=True)
DIGITS, LABELS = DIGITS[:203, ::3] / 16, LABELS[:203]
INCOMPLETE = np.where(
    np.random.default_rng(0).random(DIGITS.shape) < 0.1, np.nan, DIGITS
)
IRIS = load_iris().data
CODES = np.round(IRIS)
#: Two far-apart clusters of bits, with three tenths of the rows in the first.
CLUSTERS = (np.random.default_rng(0).random((1000, 40)) < 0.05) ^ (
    np.arange(1000)[:, None] % 10 < 3
)
SKEWED = np.random.default_rng(0).lognormal(size=(400, 1)) * [1, 2] + [[0, 1]]
SHORT = {"n_iter": 2, "batch_size": 20, "dtype": "float64", "random_state": 0}

CASES = {
    "pcd": (skrbm.BernoulliRBM(6, n_gibbs_steps=2, **SHORT), DIGITS),
    "whitening, restarts and the last stage": (
        skrbm.BernoulliRBM(8, **SHORT | {"n_iter": 12, "batch_size": 50}),
        CLUSTERS[:200].astype(float),
    ),
    "jumps of bits": (skrbm.BernoulliRBM(6, optimizer="adam", **SHORT), DIGITS),
    "mask": (skrbm.BernoulliRBM(6, connectivity=DIGITS[:6] > 0.3, **SHORT), DIGITS),
    "missing, cd": (skrbm.BernoulliRBM(6, algorithm="cd", **SHORT), INCOMPLETE),
    "linear start": (skrbm.GaussianRBM(16, **SHORT), IRIS),
    "bins": (skrbm.MixedRBM(6, **SHORT), SKEWED),
    "cd, adam": (
        skrbm.BernoulliRBM(6, algorithm="cd", optimizer="adam", **SHORT),
        DIGITS,
    ),
    "pt": (skrbm.BernoulliRBM(6, algorithm="pt", **SHORT), DIGITS),
    "exact": (skrbm.BernoulliRBM(6, algorithm="exact", **SHORT), DIGITS),
    "gaussian, pt": (skrbm.GaussianRBM(6, algorithm="pt", **SHORT), IRIS),
    "gaussian, exact": (skrbm.GaussianRBM(6, algorithm="exact", **SHORT), IRIS),
    "classifier": (skrbm.RBMClassifier(6, **SHORT), INCOMPLETE),
    "classifier with folds": (
        skrbm.RBMClassifier(6, early_stopping=True, **SHORT),
        DIGITS,
    ),
    "momentum": (
        skrbm.BernoulliRBM(6, momentum=0.5, sparsity_target=0.1, **SHORT),
        DIGITS,
    ),
    "early stopping": (skrbm.BernoulliRBM(6, early_stopping=True, **SHORT), DIGITS),
    "missing": (skrbm.BernoulliRBM(6, **SHORT), INCOMPLETE),
    "softmax": (skrbm.BernoulliRBM(6, hidden="softmax", **SHORT), DIGITS),
    "double": (skrbm.BernoulliRBM(6, hidden="double_relu", **SHORT), DIGITS),
    "truncated": (skrbm.BernoulliRBM(6, hidden="truncated_gaussian", **SHORT), DIGITS),
    "gaussian": (skrbm.GaussianRBM(6, **SHORT), IRIS),
    "categorical": (skrbm.CategoricalRBM(6, **SHORT), CODES),
    "mixed": (skrbm.MixedRBM(6, **SHORT), np.hstack([IRIS, INCOMPLETE[:150] > 0.5])),
}
cases = pytest.mark.parametrize(("model", "X"), CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def _dispatch():
    with sklearn.config_context(array_api_dispatch=True):
        yield


def converter(library):
    if library == "strict":
        return lambda x: array_api_strict.asarray(
            x, device=array_api_strict.Device("device1")
        )
    if library == "cupy":
        return pytest.importorskip("cupy").asarray
    torch = pytest.importorskip("torch")
    if library == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return lambda x: torch.asarray(x, device="cuda" if library == "cuda" else "cpu")


def fitted(model, X):
    return clone(model).fit(X, np.resize(LABELS, X.shape[0]))


@cases
@pytest.mark.parametrize("library", ["strict", "torch", "cupy"])
def test_reference_path_learns_the_same_model_as_the_kernels(
    library, model, X, monkeypatch
):
    # The host would pick the incomplete rows out, and so draw other numbers.
    monkeypatch.setattr("skrbm._objectives.likelihood.on_host", lambda _: False)
    on_device = converter(library)(X)
    features = fitted(model, on_device).transform(on_device)
    assert type(features) is type(on_device)
    assert_allclose(to_numpy(features), fitted(model, X).transform(X), atol=1e-6)


@cases
def test_replayed_updates_equal_updates_launched_one_by_one(model, X, monkeypatch):
    X = converter("cuda")(X)
    replayed = fitted(model, X).components_
    monkeypatch.setattr(CapturedLearner, "suits", lambda *_: False)
    assert_allclose(
        to_numpy(replayed), to_numpy(fitted(model, X).components_), atol=1e-9
    )


@pytest.mark.parametrize("library", ["strict", "torch", "cuda", "cupy"])
def test_every_method_answers_on_the_device(library):
    X = converter(library)(INCOMPLETE[:40].astype(np.float32))
    rbm = skrbm.BernoulliRBM(4, n_iter=1, random_state=0).fit(X).partial_fit(X)
    H = rbm.transform(X)
    answers = [
        rbm.components_,
        rbm.h_samples_,
        rbm.inverse_transform(H),
        rbm.energy(X, H),
        rbm.free_energy(X),
        rbm.log_likelihood(X),
        rbm.score_samples(X),
        rbm.impute(X),
        rbm.sample_conditional(X, n_steps=2),
        rbm.sample(3, n_steps=5),
    ]
    for answer in answers:
        assert (type(answer), answer.device, answer.dtype) == (
            type(X),
            X.device,
            X.dtype,
        )
        assert np.isfinite(to_numpy(answer)).all()
    assert rbm.gibbs(X).device == X.device
    for method in ("ais", "reverse_ais"):
        estimate = rbm.log_partition(method, n_steps=20).value
        assert estimate == pytest.approx(rbm.log_partition("exact").value, abs=0.1)


@pytest.mark.parametrize("library", ["strict", "torch", "cuda", "cupy"])
@pytest.mark.parametrize(
    ("case", "n_steps"),  # From 100 steps on, trial runs first choose the path.
    [("gaussian", 100), ("categorical", 20), ("mixed", 20)],
)
def test_every_kind_of_column_anneals_on_the_device(library, case, n_steps):
    model, X = CASES[case]
    rbm = fitted(model, converter(library)(X))
    estimate = rbm.log_partition("reverse_ais", n_steps=n_steps, n_chains=64).value
    assert estimate == pytest.approx(rbm.log_partition("exact").value, abs=0.2)


@pytest.mark.parametrize("dispatches", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("case", ["pcd", "gaussian", "classifier"])
def test_a_tensor_is_detached_and_half_precision_converted(case, dtype, dispatches):
    torch, (model, rows) = pytest.importorskip("torch"), CASES[case]
    X = torch.asarray(rows).to(getattr(torch, dtype)).requires_grad_()
    weights, y = torch.ones_like(X[:, 0]).requires_grad_(), LABELS[: len(X)]
    with sklearn.config_context(array_api_dispatch=dispatches):
        own, plain = clone(model).fit(X, y, weights), fitted(model, X.detach().float())
        H = own.transform(X)
        assert not getattr(own.components_, "requires_grad", False)
        assert_array_equal(to_numpy(H), to_numpy(plain.transform(X.detach().float())))
        if case != "classifier":
            rows = own.inverse_transform(torch.asarray(H).to(X.dtype).requires_grad_())
            assert to_numpy(rows).dtype == np.float32


@pytest.mark.parametrize("case", ["pcd", "gaussian", "classifier"])
def test_a_device_without_float64_is_refused_by_name(case):
    (model, rows), where = CASES[case], array_api_strict.Device("no_float64")
    X = array_api_strict.asarray(rows.astype(np.float32), device=where)
    with pytest.raises(ValueError, match=r"no_float64.*has no float64.*CPU"):
        fitted(model, X)


@pytest.mark.parametrize("library", ["numpy", "strict", "torch"])
def test_classes_stay_with_y_and_predictions_follow_X(library):
    X = converter("torch")(DIGITS)
    y = LABELS if library == "numpy" else converter(library)(LABELS)
    model = skrbm.RBMClassifier(6, **SHORT).fit(X, y)
    assert (type(model.classes_), model.classes_.device) == (type(y), y.device)
    assert type(model.predict(X)) is type(model.sample(2, n_steps=2)[1]) is type(X)
    assert_array_equal(model.predict(X), fitted(model, DIGITS).predict(DIGITS))


@pytest.mark.parametrize("kind", [skrbm.BoltzmannMachine, skrbm.DeepBoltzmannMachine])
def test_an_estimator_of_numpy_alone_reads_a_tensor_as_an_array(kind):
    X, model = 1.0 * CLUSTERS[:60, :8], kind(n_iter=1, random_state=0)
    tensor = pytest.importorskip("torch").asarray(X)
    scores = clone(model).fit(tensor).score_samples(tensor)
    assert_array_equal(scores, model.fit(X).score_samples(X))


def test_a_stream_on_a_gpu_reserves_no_more_memory_as_it_goes_on():
    X, torch = converter("cuda")(DIGITS), pytest.importorskip("torch")
    model, reserved = skrbm.BernoulliRBM(6), []
    for _ in range(200):
        model.partial_fit(X)
        reserved.append(torch.cuda.memory_reserved())
    assert max(reserved[100:]) <= max(reserved[:100])


def test_gpu_reaches_the_likelihood_of_the_cpu():
    X = (DIGITS > 0.5).astype(np.float32)
    on_gpu = converter("cuda")(X)
    model = skrbm.BernoulliRBM(12, n_iter=200, learning_rate=0.1)
    on_cpu = [model.set_params(random_state=s).fit(X).score(X) for s in range(8)]
    assert model.fit(on_gpu).score(on_gpu) > np.mean(on_cpu) - 4 * np.std(on_cpu)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("library", ["cuda", "cupy"])
def test_a_default_fit_on_a_gpu_gives_clusters_their_shares(library, seed):
    X = converter(library)(CLUSTERS.astype(np.float32))
    rows = skrbm.BernoulliRBM(32, random_state=seed).fit(X).sample(2000)
    assert np.mean(to_numpy(rows).mean(axis=1) > 0.5) == pytest.approx(0.3, abs=0.07)


def test_torch_orders_rows_as_numpy_does():
    from skrbm._rows import Rows

    values = np.vstack([INCOMPLETE, -INCOMPLETE, 1e200 * IRIS[:5, :1] * np.ones(22)])
    weights = np.ones(len(values))
    on_torch = Rows.of(converter("torch")(values), weights)
    assert np.array_equal(on_torch.indices, Rows.of(values, weights).indices)
