"""Default RBMClassifier beside other classifiers: accuracy, log loss and time.

python benchmarks/classification.py DATA
"""

import warnings

import numpy as np
import pandas as pd
from _common import parser
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skrbm import RBMClassifier

NAMES = ["iris", "wine", "breast_cancer", "digits", "splice", "adult_census"]


def load(folder, name):
    """X, y and the splits: adult_census has its own, and the rest get five folds."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    if name == "splice":
        X = pd.read_csv(folder / "splice.csv.gz")
        return X, X.pop("class"), folds
    if name == "adult_census":
        X = pd.read_csv(folder / "adult_census.csv.gz")
        y, is_test = X.pop("income"), X.pop("split") == "test"
        return X, y, [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
    return *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True), folds


def encoded(model):
    """`model` behind the scaling and one-hot coding that an RBM does itself."""
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = make_column_selector(dtype_include="number")
    encoder = make_column_transformer((StandardScaler(), numbers), remainder=one_hot)
    return make_pipeline(encoder, model)


MODELS = {
    "rbm": RBMClassifier(random_state=0),
    "logistic": encoded(LogisticRegression(max_iter=1000)),
    "mlp": encoded(MLPClassifier(random_state=0)),
    "boosting": encoded(HistGradientBoostingClassifier(random_state=0)),
}


def digit_samples():
    """Have nearest neighbours name 50 samples of each digit."""
    X, y = datasets.load_digits(return_X_y=True)
    wanted, judge = np.repeat(range(10), 50), KNeighborsClassifier(3).fit(X, y)
    for objective in ("generative", "hybrid"):
        model = RBMClassifier(objective=objective, random_state=0).fit(X, y)
        share = judge.score(*model.sample(y=wanted, random_state=0))
        print(f"{objective} samples of digits named as asked: {share:.1%}", flush=True)


def main():
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("--only", choices=NAMES, nargs="+", default=NAMES)
    arguments.add_argument("--models", choices=MODELS, nargs="+", default=list(MODELS))
    args = arguments.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    # A column that is all 0 or 1 in one fold can hold a 2 in the next.
    warnings.filterwarnings("ignore", ".*is clipped to")
    RBMClassifier(n_iter=1).fit(*load(args.data, "iris")[:2])  # Loads the kernels.
    print(f"{'data':14} {'model':9} accuracy  log loss  seconds a fit")
    for name in args.only:
        X, y, splits = load(args.data, name)
        for label in args.models:
            scoring = ["accuracy", "neg_log_loss"]
            scores = cross_validate(MODELS[label], X, y, cv=splits, scoring=scoring)
            mean = {key: values.mean() for key, values in scores.items()}
            print(
                f"{name:14} {label:9} {mean['test_accuracy']:8.3f} "
                f"{-mean['test_neg_log_loss']:9.3f} {mean['fit_time']:14.2f}",
                flush=True,
            )
    if "digits" in args.only:
        digit_samples()


if __name__ == "__main__":
    main()
