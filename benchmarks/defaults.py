"""BernoulliRBM() beside scikit-learn's, both at their defaults.

For each binary data set: the time of the fit and the mean test log-likelihood, which
for skrbm is confirmed by annealing ten times as long. Then features of the digits.
"""

import warnings

import numpy as np
from _common import load_bits, parser, timed
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from skrbm import BernoulliRBM

NAMES = [
    *(f"nade_{name}" for name in ["adult", "connect4", "dna", "mushrooms", "nips"]),
    *(f"twenty_{name}" for name in ["accidents", "nltcs", "plants"]),
    "mnist",
    "caltech101_silhouettes28",
    "digits",
]
N_STEPS = 1500


def score(model, X, n_steps):
    log_z = model.log_partition("ais", n_steps=n_steps, n_chains=64)
    return model.log_likelihood(X, log_partition=log_z).mean()


def compare(name, args):
    X, _, X_test = load_bits(args.data, name)
    means = (X.sum(axis=0) + 0.5) / (len(X) + 1)
    independent = np.log(np.where(X_test, means, 1 - means)).sum(axis=1).mean()
    seconds, ours = timed(BernoulliRBM(random_state=args.seed).fit, X)
    short, long = (score(ours, X_test, n) for n in (N_STEPS, 10 * N_STEPS))
    line = f"{name:25} independent {independent:7.2f} | skrbm {short:7.2f}, "
    line += f"longer {long:7.2f}, {seconds:5.1f} s"
    if not args.no_peer:
        peer = neural_network.BernoulliRBM(random_state=args.seed)
        seconds, peer = timed(peer.fit, X)
        theirs = BernoulliRBM.from_parameters(
            peer.components_, peer.intercept_visible_, peer.intercept_hidden_
        )
        line += (
            f" | scikit-learn {score(theirs, X_test, N_STEPS):7.2f}, {seconds:5.1f} s"
        )
    print(line, flush=True)


def digits(args):
    X, y = load_digits(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, rbm in [
        ("skrbm", BernoulliRBM),
        ("scikit-learn", neural_network.BernoulliRBM),
    ]:
        pipeline = make_pipeline(rbm(random_state=args.seed), LogisticRegression())
        accuracy = cross_val_score(pipeline, X / 16, y, cv=folds).mean()
        print(f"digits, features from {name}: accuracy {accuracy:.3f}", flush=True)


def main():
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--no-peer", action="store_true")
    args = arguments.parse_args()
    # Compiled code is loaded before any clock starts.
    BernoulliRBM(n_iter=1, early_stopping=True).fit(np.eye(64, dtype=np.uint8))
    for name in args.only:
        if name == "digits":
            digits(args)
        else:
            compare(name, args)


if __name__ == "__main__":
    main()
