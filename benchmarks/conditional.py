"""ConditionalRBM and RBMRegressor at their defaults, beside scikit-learn's models.

python benchmarks/conditional.py DATA [labels] [chorales] [regression] [small]
"""

import warnings

import numpy as np
import pandas as pd
from _common import parser, timed
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skrbm import BernoulliRBM, ConditionalRBM, RBMRegressor

SEEDS, N_FRAMES = range(3), 3


def labels(args):
    """Subset accuracy and log-likelihood; the RBM's are the worst of three seeds."""
    print(f"{'':9} chain    RBM  independent    RBM")
    for name in ("emotions", "scene", "yeast"):
        data = np.load(args.data / f"multilabel_{name}.npz")
        train, (X, Y) = ((data[f"X_{p}"], data[f"Y_{p}"]) for p in ("train", "test"))
        chain, apart = (
            make_pipeline(StandardScaler(), kind(LogisticRegression(max_iter=2000)))
            for kind in (ClassifierChain, OneVsRestClassifier)
        )
        odds = apart.fit(*train).decision_function(X)
        independent = -np.logaddexp(0, np.where(Y, -odds, odds)).sum(axis=1).mean()
        models = [ConditionalRBM(random_state=seed).fit(*train) for seed in SEEDS]
        print(
            f"{name:9} {chain.fit(*train).score(X, Y):.3f}  "
            f"{min(accuracy_score(Y, model.predict(X)) for model in models):.3f}  "
            f"{independent:11.2f} {min(model.score(X, Y) for model in models):6.2f}",
            flush=True,
        )


def frames(folder, part):
    """Each frame, and the last few of its piece, before whose start is silence."""
    data = np.load(folder / "jsb_chorales.npz")
    Y, lengths = data[f"X_{part}"], data[f"lengths_{part}"]
    places = np.concat([np.arange(n) for n in lengths])[:, None]
    lags = range(1, N_FRAMES + 1)
    return np.hstack([np.roll(Y, k, axis=0) * (places >= k) for k in lags]), Y


def chorales(args):
    """The test log-likelihood of a frame of Bach's chorales."""
    train, test = (frames(args.data, part) for part in ("train", "test"))
    seconds, model = timed(ConditionalRBM(random_state=0).fit, *train)
    plain = BernoulliRBM(random_state=0).fit(train[1]).score(test[1])
    print(f"{model.score(*test):.2f} in {seconds:.0f} s; BernoulliRBM {plain:.2f}")


def regression(args):
    """R², the share of test rows in 90% intervals, and the seconds of a fit."""
    for name, target in [("housing", "median_house_value"), ("abalone", "rings")]:
        X = pd.read_csv(args.data / f"{name}.csv.gz")
        y = X.pop(target).to_numpy(float)
        train, test = train_test_split(np.arange(len(y)), random_state=0)
        numbers, scaled = pd.get_dummies(X).astype(float), (y - y.mean()) / y.std()
        network = MLPRegressor(random_state=0)
        for model in (
            make_pipeline(SimpleImputer(), StandardScaler(), network),
            make_pipeline(HistGradientBoostingRegressor(random_state=0)),
        ):
            seconds, _ = timed(model.fit, numbers.iloc[train], scaled[train])
            found, title = (
                model.score(numbers.iloc[test], scaled[test]),
                type(model[-1]),
            )
            print(f"{name:8} {title.__name__:30} {found:.3f}        {seconds:5.1f}")
        for seed in SEEDS:
            model = RBMRegressor(random_state=seed)
            seconds, _ = timed(model.fit, X.iloc[train], y[train])
            low, high = model.predict_quantiles(X.iloc[test], [0.05, 0.95]).T
            print(
                f"{name:8} {'RBMRegressor':30} "
                f"{r2_score(y[test], model.predict(X.iloc[test])):.3f}  "
                f"{np.mean((low <= y[test]) & (y[test] <= high)):.3f} {seconds:5.1f}",
                flush=True,
            )


def small(args):
    """The share of new rows in 90% intervals, after a fit to 300."""
    generator = np.random.default_rng(0)
    X, noise = generator.normal(size=(3300, 30)), generator.normal(size=3300)
    for name, inputs, y in [
        ("a line in 30 inputs", X, X.sum(axis=1) + noise),
        ("a weak signal in 30 inputs", X, X[:, 0] / 2 + noise),
        ("a skewed target", X[:, :3], np.exp(X[:, 0] + noise)),
        ("a curve with little noise", X[:, :1], np.sin(2 * X[:, 0]) + noise / 20),
    ]:
        model = RBMRegressor(random_state=0).fit(inputs[:300], y[:300])
        low, high = model.predict_quantiles(inputs[300:], [0.05, 0.95]).T
        print(f"{name:27} {np.mean((low <= y[300:]) & (y[300:] <= high)):.2f}")


def main():
    parts = {f.__name__: f for f in (labels, chorales, regression, small)}
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("parts", nargs="*", default=list(parts))
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
    RBMRegressor().fit(np.eye(99), range(99))  # Compiled code is loaded before a clock.
    for part in args.parts:
        print(f"\n{parts[part].__doc__}")
        parts[part](args)


if __name__ == "__main__":
    main()
