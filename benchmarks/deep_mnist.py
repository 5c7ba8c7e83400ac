"""DBNClassifier's test error on MNIST, with all the labels and with 1,000 of them.

Each choice is made on the last 10,000 training rows, whose labels no candidate sees.
With all the labels, the chosen settings are then trained on all 60,000.
"""

import copy
import warnings

import numpy as np
from _common import load_mnist, on_device, parser, timed, to_numpy
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from skrbm import BernoulliRBM, DBNClassifier

UNLABELED = -1
#: Settings of the top RBM's further training, of backprop, and of the peer.
CD_CANDIDATES = [
    {"rbm__optimizer": "sgd", "rbm__learning_rate": 0.3, "rbm__algorithm": "pcd"},
    {"rbm__optimizer": "adam", "rbm__learning_rate": 0.002, "rbm__algorithm": "pcd"},
    {"rbm__optimizer": "adam", "rbm__learning_rate": 0.002, "rbm__algorithm": "cd"},
]
BACKPROP_CANDIDATES = [
    {"learning_rate": 0.0015, "dropout": 0.35},
    {"learning_rate": 0.003, "dropout": 0.2},
]
MLP_CANDIDATES = [{"alpha": 1e-4}, {"alpha": 0.1}]


class Experiment:
    """The data, and the steps that the two parts share."""

    def __init__(self, args):
        self.args = args
        X, y, X_test, y_test = load_mnist(args.data)
        X, self.y = X[: args.rows], y[: args.rows].astype(int)
        self.n_training = len(X) * 5 // 6
        self.X = on_device(X, args.device)
        self.validation = self.X[self.n_training :], self.y[self.n_training :]
        n_test = len(X) - self.n_training
        self.test = on_device(X_test[:n_test], args.device), y_test[:n_test]

    def first_labels(self, n_labels):
        return np.where(np.arange(len(self.y)) < n_labels, self.y, UNLABELED)

    def pretrained(self, y, n_iter):
        rbm = BernoulliRBM(
            algorithm="pcd",
            n_gibbs_steps=1,
            learning_rate=0.3,
            batch_size=100,
            n_iter=n_iter,
            weight_decay=5e-5,
        )
        model = DBNClassifier(
            self.args.sizes,
            rbm=rbm,
            fine_tuning="cd",
            unlabeled=UNLABELED,
            visible_types="bernoulli",
            batch_size=100,
            weight_decay=1e-6,
            warm_start=True,
            random_state=0,
        )
        seconds, model = timed(model.fit, self.X, y)
        print(f"  pre-training, {n_iter} epochs a layer: {seconds:.0f} s", flush=True)
        return model

    def choose(self, name, model, candidates, X, y, validation=None):
        """The best settings, and the copy of `model` that was trained with them."""
        results = []
        for settings in candidates:
            trial = copy.deepcopy(model).set_params(**settings)
            seconds, trial = timed(trial.fit, X, y)
            wrong = error(trial, *(validation or self.validation))
            print(f"  {name} {settings}: {wrong:.2%} in {seconds:.0f} s", flush=True)
            results.append((wrong, settings, trial))
        return min(results, key=lambda result: result[0])[1:]


def error(model, X, y):
    return np.mean(to_numpy(model.predict(X)) != y)


def report(name, model, X, y):
    print(f"{name}: test error {error(model, X, y):.2%}", flush=True)


def all_labels(run):
    epochs, y = run.args.epochs, run.first_labels(run.n_training)
    model = run.pretrained(y, epochs).set_params(rbm__n_iter=max(epochs // 3, 1))
    settings, model = run.choose("CD", model, CD_CANDIDATES, run.X, y)
    joint = copy.deepcopy(model).set_params(**settings).fit(run.X, run.y)
    report("All labels, CD", joint, *run.test)

    backprop = {"fine_tuning": "backprop", "n_iter": max(epochs // 2, 1)}
    model.set_params(**backprop)
    settings, _ = run.choose("backprop", model, BACKPROP_CANDIDATES, run.X, y)
    joint.set_params(**backprop | settings | {"n_iter": epochs}).fit(run.X, run.y)
    report("All labels, backprop", joint, *run.test)


def few_labels(run):
    n_labels, n_iter = min(1000, run.n_training), 3 * run.args.epochs
    X, y = run.X[:n_labels], run.y[:n_labels]
    for name, epochs in ("pre-trained", max(run.args.epochs // 2, 1)), ("plain", 0):
        model = run.pretrained(run.first_labels(n_labels), epochs)
        model.set_params(fine_tuning="backprop", n_iter=n_iter)
        _, model = run.choose(name, model, BACKPROP_CANDIDATES, X, y)
        report(f"{n_labels} labels, {name}", model, *run.test)

    # The peer stops by itself once its loss is flat.
    peer = MLPClassifier(run.args.sizes, max_iter=n_iter, random_state=0)
    validation, test = ((to_numpy(X), y) for X, y in (run.validation, run.test))
    _, peer = run.choose("MLP", peer, MLP_CANDIDATES, to_numpy(X), y, validation)
    report(f"{n_labels} labels, MLPClassifier", peer, *test)


PARTS = {"all-labels": all_labels, "few-labels": few_labels}

if __name__ == "__main__":
    options = parser(__doc__, device=True)
    options.add_argument("--only", choices=PARTS, help="run just this part")
    options.add_argument("--sizes", type=int, nargs="+", default=[500, 500, 2000])
    options.add_argument("--epochs", type=int, default=42, help="scales every stage")
    options.add_argument(
        "--rows", type=int, default=60_000, help="training rows to use"
    )
    args = options.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    experiment = Experiment(args)
    for part in [args.only] if args.only else PARTS:
        PARTS[part](experiment)
