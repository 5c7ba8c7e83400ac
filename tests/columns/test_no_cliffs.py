"""Neither a column's units nor one repeated row change a model beyond its noise."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skrbm

N, SEEDS = 500, range(4)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def customers(seed):
    """Amounts that are often 0, a share that is often 0 or all, a count and a flag."""
    rng = np.random.default_rng(seed)
    wealth = rng.normal(size=(2 * N, 1))
    amounts = np.exp(0.6 * wealth + rng.normal(4, 0.5, (2 * N, 3)))
    amounts *= rng.random(amounts.shape) < 0.55
    share = (50 + 60 * wealth + rng.normal(0, 30, wealth.shape)).clip(0, 100)
    count, flag = rng.poisson(np.exp(wealth / 2)), rng.random(wealth.shape) < 0.3
    X = np.hstack([amounts, share, count, flag])
    return X, amounts[:, :2].sum(axis=1) + rng.normal(0, 15, 2 * N)


X, SPENT = customers(0)
BUYS, BITS = np.median(SPENT) < SPENT, np.median(X, axis=0) < X
TRAIN, TEST = np.arange(N), np.arange(N, 2 * N)
#: Each column's shift and scale.
UNITS = {
    "MinMaxScaler": (X[TRAIN].min(axis=0), np.ptp(X[TRAIN], axis=0)),
    "StandardScaler": (X[TRAIN].mean(axis=0), X[TRAIN].std(axis=0)),
    "other units": (np.array([0, 0, 0, -32, 0, 0]), [1e3, 1e-3, 2.54, 100, 7, 1]),
}


# Each of these fits some rows, and gives a held-out score in the original units.


def likelihood(model, Z, rows, scales):
    return model.fit(Z[rows]).score(Z[TEST]) - np.log(scales).sum()


def classes(model, Z, rows, scales):
    return log_loss(BUYS[TEST], model.fit(Z[rows], BUYS[rows]).predict_proba(Z[TEST]))


def target(model, Z, rows, scales):
    return model.fit(Z[rows], SPENT[rows]).log_likelihood(Z[TEST], SPENT[TEST]).mean()


def features(model, Z, rows, scales):
    return classes(
        make_pipeline(model, StandardScaler(), LogisticRegression()), Z, rows, scales
    )


def fills(model, Z, rows, scales):
    is_hidden = np.random.default_rng(0).random(Z[TEST].shape) < 0.2
    filled = model.fit(Z[rows]).transform(np.where(is_hidden, np.nan, Z[TEST]))
    return np.mean(((filled - Z[TEST]) / Z.std(axis=0))[is_hidden] ** 2)


def outliers(model, Z, rows, scales):
    mixed = np.random.default_rng(0).permuted(Z[TEST], axis=0)
    scores = model.fit(Z[rows]).score_samples(np.vstack([mixed, Z[TEST]]))
    return roc_auc_score(np.arange(2 * N) >= N, scores)


def draws(model, Z, rows, scales):
    drawn = model.fit(Z[rows]).sample(1000)
    spread = np.abs(np.log(drawn.std(axis=0) / Z[TEST].std(axis=0))).mean()
    return spread + np.abs(np.corrcoef(drawn.T) - np.corrcoef(Z[TEST].T)).mean()


def recommendations(model, Z, rows, scales):
    return model.fit(sparse.csr_array(Z[rows])).score(Z[TEST])


TEMPLATE = skrbm.MixedRBM(16)
IN_ANY_UNITS = [
    (skrbm.GaussianRBM(8), likelihood),
    (skrbm.MixedRBM(8), likelihood),
    (skrbm.RBMClassifier(16), classes),
    (skrbm.DBNClassifier((16, 8)), classes),
    (skrbm.DeepBeliefNetwork((16, 8)), features),
    (skrbm.RBMRegressor(8), target),
    (skrbm.ConditionalRBM(8), target),
    (skrbm.RBMImputer(8), fills),
    (skrbm.RBMOutlierDetector(TEMPLATE), outliers),
    (skrbm.RBMSynthesizer(TEMPLATE), draws),
]
OF_BITS_OR_COUNTS = [
    (skrbm.BernoulliRBM(8), likelihood),
    (skrbm.CategoricalRBM(8), likelihood),
    (skrbm.BoltzmannMachine(2), likelihood),
    (skrbm.DeepBoltzmannMachine((8, 4)), features),
    (skrbm.MultinomialRBM(4), likelihood),
    (skrbm.RBMRecommender(4), recommendations),
]


def name_of(x):
    return getattr(x, "__name__", type(x).__name__)


def assert_within_noise(model, judge, Z, others):
    def score(seed, Z, rows=TRAIN, scales=1):
        return judge(model.set_params(random_state=seed), Z, rows, scales)

    usual = [score(seed, Z) for seed in SEEDS]
    others = others | {"a repeated row": (Z, np.r_[TRAIN, 0])}
    found = {name: score(0, *own) for name, own in others.items()}
    # A deviation from so few seeds is often half of the true one.
    noise = 6 * np.std(usual, ddof=1) + 0.003 * abs(np.mean(usual))
    assert found == pytest.approx(dict.fromkeys(found, np.mean(usual)), abs=noise)


@pytest.mark.parametrize(("model", "judge"), IN_ANY_UNITS, ids=name_of)
def test_units_and_a_repeated_row_do_not_matter(model, judge):
    others = {k: ((X - a) / b, TRAIN, b) for k, (a, b) in UNITS.items()}
    assert_within_noise(model, judge, X, others)


@pytest.mark.parametrize(("model", "judge"), OF_BITS_OR_COUNTS, ids=name_of)
def test_a_repeated_row_does_not_matter(model, judge):
    assert_within_noise(model, judge, BITS * 1.0, {})


def test_every_estimator_is_tried():
    tried = {name_of(model) for model, _ in IN_ANY_UNITS + OF_BITS_OR_COUNTS}
    assert tried == {x for x in skrbm.__all__ if hasattr(getattr(skrbm, x), "fit")}
