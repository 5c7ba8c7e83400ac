"""Time `fit` on binarised MNIST beside its peers, and the way to a likelihood of -95.

skrbm gets float64 rows. Every peer runs PCD-1 on the same rows for the same epochs.
"""

import numpy as np
from _common import load_bits, parser, timed
from _peers import bare_products, fit_skrbm, peers

from skrbm import BernoulliRBM

N_EPOCHS = 10  # scikit-learn's default
#: Hidden units and batch size. The first are scikit-learn's defaults.
SETTINGS = [(256, 10), (500, 100)]
GOAL = -95


def log_likelihoods(model, *data_sets):
    log_z = model.log_partition("ais", n_steps=5000, n_chains=100, random_state=0)
    return [model.log_likelihood(X, log_partition=log_z).mean() for X in data_sets]


def compare_fits(X, X_test, n_hidden, batch_size, others):
    """Print one row of ratios."""
    fit_skrbm(X[:500], n_hidden, batch_size, 1)  # speed_startup.py times compilation.
    own, model = timed(fit_skrbm, X, n_hidden, batch_size, N_EPOCHS)
    seconds = {}
    for name, (fit, dtype) in others.items():
        rows = X.astype(dtype)
        fit(rows[:batch_size], n_hidden, batch_size, 1)
        seconds[name], _ = timed(fit, rows, n_hidden, batch_size, N_EPOCHS)
    print(
        f"{n_hidden:6}{batch_size:6}{own:8.1f}{log_likelihoods(model, X_test)[0]:8.1f}",
        *(f"{x / own:9.1f}" for x in seconds.values()),
        flush=True,
    )


def race(X, X_valid, X_test):
    """Lengthen the fit until the validation rows reach the goal."""
    print("\nepochs  seconds  validation    test")
    for n_epochs in (10, 12, 15, 20, 40):
        model = BernoulliRBM(
            algorithm="pcd",
            n_gibbs_steps=1,
            learning_rate=0.3,
            batch_size=100,
            n_iter=n_epochs,
            random_state=0,
        )
        seconds, _ = timed(model.fit, X)
        valid, test = log_likelihoods(model, X_valid, X_test)
        print(f"{n_epochs:6}{seconds:9.1f}{valid:12.1f}{test:8.1f}")
        if valid >= GOAL:
            return


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=10_000, help="beside the peers")
    args = arguments.parse_args()
    X, X_valid, X_test = load_bits(args.data, "mnist")
    X, others = X.astype(np.float64), peers() | {"products": (bare_products, "float32")}
    print("skrbm's seconds and test log-likelihood; each peer's time over skrbm's")
    print("hidden batch seconds   score", *(f"{name:>9}" for name in others))
    for shape in SETTINGS:
        compare_fits(X[: args.rows], X_test, *shape, others)
    race(X, X_valid, X_test)


if __name__ == "__main__":
    main()
