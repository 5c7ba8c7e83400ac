"""Time `fit` on binarised MNIST beside its peers, and the way to a likelihood of -95.

skrbm gets float64 rows. Every peer runs PCD-1 for the same number of epochs. The
peers' cost for each row does not depend on how many there are, so by default they run
on the first few and their time is scaled up.
"""

import numpy as np
from _common import load_bits, parser, timed
from _peers import bare_products, fit_skrbm, peers

from skrbm import BernoulliRBM

N_EPOCHS = 10  # scikit-learn's default
#: Hidden units, batch size, and the rows that the peers run on. The first two of the
#: first are scikit-learn's defaults.
SETTINGS = [(256, 10, 1000), (500, 100, 3000)]
GOAL = -95


def log_likelihoods(model, *data_sets):
    log_z = model.log_partition("ais", n_steps=5000, n_chains=100, random_state=0)
    return [model.log_likelihood(X, log_partition=log_z).mean() for X in data_sets]


def compare_fits(X, X_test, n_hidden, batch_size, n_rows, others):
    """Print one row of ratios, and return the peers' seconds."""
    fit_skrbm(X[:500], n_hidden, batch_size, 1)  # speed_startup.py times compilation.
    own, model = timed(fit_skrbm, X, n_hidden, batch_size, N_EPOCHS)
    seconds = {}
    for name, (fit, dtype) in others.items():
        rows = X[:n_rows].astype(dtype)
        fit(rows[:batch_size], n_hidden, batch_size, 1)
        part, _ = timed(fit, rows, n_hidden, batch_size, N_EPOCHS)
        seconds[name] = part * len(X) / len(rows)
    print(
        f"{n_hidden:6}{batch_size:6}{own:8.1f}{log_likelihoods(model, X_test)[0]:8.1f}",
        *(f"{x / own:9.1f}" for x in seconds.values()),
        flush=True,
    )
    return seconds


def race(X, X_valid, X_test, reference):
    """Lengthen the fit until the validation rows reach the goal."""
    print(f"\nThe ratio is that of sklearn's default fit, {reference:.0f} s, to each")
    print("epochs  seconds  validation    test  ratio")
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
        ratio = reference / seconds
        print(f"{n_epochs:6}{seconds:9.1f}{valid:12.1f}{test:8.1f}{ratio:7.1f}")
        if valid >= GOAL:
            return


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--all-rows", action="store_true", help="run the peers on every row (slow)"
    )
    args = arguments.parse_args()
    X, X_valid, X_test = load_bits(args.data, "mnist")
    X, others = X.astype(np.float64), peers() | {"products": (bare_products, "float32")}
    print("skrbm's seconds and test log-likelihood; each peer's time over skrbm's")
    print("hidden batch seconds   score", *(f"{name:>9}" for name in others))
    seconds = [
        compare_fits(X, X_test, *shape, len(X) if args.all_rows else n_rows, others)
        for *shape, n_rows in SETTINGS
    ]
    race(X, X_valid, X_test, seconds[0]["sklearn64"])


if __name__ == "__main__":
    main()
