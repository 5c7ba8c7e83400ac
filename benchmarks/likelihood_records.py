"""The best test log-likelihood that an RBM reaches on each binary data set.

The candidate with the best validation likelihood meets the test rows once. A
likelihood is that of the more pessimistic of AIS and reverse AIS, and the final one is
annealed until the two agree.

    python benchmarks/likelihood_records.py DATA nade_adult
"""

import pathlib
from functools import partial

import numpy as np
from _common import load_bits, load_mnist, parser, timed
from joblib import Memory
from robustness import cluster_error

from skrbm import BernoulliRBM, CategoricalRBM
from skrbm._inference import ais
from skrbm._inference.path import Path
from skrbm._random import Stream
from skrbm.algorithms import PersistentContrastiveDivergence

SETTINGS = (
    "n_components",
    "optimizer",
    "learning_rate",
    "weight_decay",
    "batch_size",
    "n_iter",
    "n_gibbs_steps",
)
CANDIDATES = {
    "mnist": [(500, "sgd", 0.2, 2e-5, 100, 200, 3)],
    "caltech101_silhouettes28": [(500, "sgd", 0.02, 5e-3, 50, 200, 8)],
    "nade_adult": [(64, "adam", 0.02, 3e-4, 500, 1000, 25)],
    "nade_connect4": [(96, "adam", 0.03, 1e-5, 400, 300, 40)],
    "nade_dna": [
        (256, "sgd", 0.1, 1.4e-3, 22, 100, 5),
        (256, "sgd", 0.1, 2e-3, 22, 300, 5),
    ],
    "nade_mushrooms": [
        (64, "adam", 0.02, 2e-4, 100, 200, 30),
        (64, "adam", 0.02, 3e-4, 500, 1000, 40),
    ],
    "nade_nips": [
        (256, "sgd", 0.03, 3e-2, 50, 100, 3),
        (256, "sgd", 0.03, 6e-2, 50, 200, 3),
    ],
    "twenty_nltcs": [
        (32, "adam", 0.01, 1e-4, 250, 60, 10),
        (64, "sgd", 0.3, 1e-4, 100, 60, 10),
    ],
    "twenty_plants": [
        (128, "sgd", 0.3, 1e-4, 50, 40, 20),
        (128, "sgd", 0.3, 2e-4, 50, 100, 20),
    ],
    "twenty_accidents": [
        (128, "sgd", 0.3, 1e-4, 50, 40, 20),
        (128, "sgd", 0.3, 1e-4, 50, 120, 20),
    ],
}
#: Candidates for CategoricalRBM, on data whose bits are categories in one-hot form.
CATEGORICAL_CANDIDATES = {
    "nade_adult": [(48, "adam", 0.02, 3e-4, 100, 60, 5)],
    "nade_mushrooms": [(64, "adam", 0.02, 1e-4, 100, 150, 10)],
}
#: Its final fit has the validation rows too.
SILHOUETTES = "caltech101_silhouettes28"
#: Annealing steps: for validation, and then for the test until both directions agree.
LENGTHS = (3000, 20_000, 100_000)
N_CHAINS = 64
PCD = {"algorithm": "pcd"}


def one_hot_groups(X):
    """Runs of neighbouring columns of which no row has more than one bit on."""
    groups = [[0]]
    for column in range(1, X.shape[1]):
        if X[:, [*groups[-1], column]].sum(axis=1).max() > 1:
            groups.append([])
        groups[-1].append(column)
    return groups


def as_categories(X, groups):
    """Each group's bit that is on, counting from 1, or 0 for none."""
    if any(X[:, group].sum(axis=1).max() > 1 for group in groups):
        raise ValueError("A row has two bits in a group, and so probability zero.")
    return np.column_stack([X[:, g] @ np.arange(1, len(g) + 1) for g in groups])


def load(folder, name, categorical):
    """The model, and its training, validation and test rows."""
    train, valid, test = load_bits(folder, name)
    if name == "mnist":
        train = load_mnist(folder)[0][: len(train)]  # Drawn afresh at each use.
    if not categorical:
        # With jumps, connect4's chains missed a mode that held most of the mass.
        algorithm = PersistentContrastiveDivergence(jumps=False)
        own = {"algorithm": algorithm} if name == "nade_connect4" else PCD
        return BernoulliRBM(random_state=0, **own), train, valid, test
    groups = one_hot_groups(np.vstack([train, valid]))
    categories = [list(range(len(group) + 1)) for group in groups]
    parts = (as_categories(X, groups) for X in (train, valid, test))
    return CategoricalRBM(categories=categories, random_state=0, **PCD), *parts


def fit(folder, name, categorical, candidate, with_validation_rows):
    model, train, valid, _ = load(folder, name, categorical)
    model.set_params(**dict(zip(SETTINGS, candidate, strict=True)))
    return timed(
        model.fit, np.vstack([train, valid]) if with_validation_rows else train
    )


def scores(model, X, n_steps):
    """The mean log-likelihood by AIS and by reverse AIS, from one run of each."""
    if X.shape[1] <= 16 and isinstance(model, BernoulliRBM):
        estimates = [model.log_partition("exact")] * 2
    else:  # What log_partition("ais") and ("reverse_ais") do, in one run and not two.
        path, stream = Path(model._model(model._working_like())), Stream(0)
        data = model._reverse_starts(path.model, None, stream.spawn())
        estimates = ais.both_ways(path, data, N_CHAINS, n_steps, stream)
    return [model.log_likelihood(X, log_partition=z).mean() for z in estimates]


def run(name, categorical, args):
    label = f"{name}, {'CategoricalRBM' if categorical else 'BernoulliRBM'}"
    _, train, valid, test = load(args.data, name, categorical)
    fitted = partial(Memory(args.cache, verbose=0).cache(fit), args.data, name)
    results = {}
    for candidate in (CATEGORICAL_CANDIDATES if categorical else CANDIDATES)[name]:
        seconds, model = fitted(categorical, candidate, with_validation_rows=False)
        both = scores(model, valid, LENGTHS[0])
        results[candidate] = min(both)
        print(
            f"  {candidate}: validation {both[0]:.2f}, {both[1]:.2f}; {seconds:.0f} s",
            flush=True,
        )
    if args.no_test:
        return

    best = max(results, key=results.get)
    seconds, model = fitted(categorical, best, with_validation_rows=name == SILHOUETTES)
    error = cluster_error(model, train)
    for n_steps in LENGTHS[1:]:
        forward, reverse = scores(model, test, n_steps)
        print(
            f"{label}: test {forward:.3f} by AIS and {reverse:.3f} by reverse AIS, "
            f"{n_steps} steps; fit {seconds:.0f} s; shares off by {error:.2f}",
            flush=True,
        )
        if abs(forward - reverse) < (0.5 if name in ("mnist", SILHOUETTES) else 0.2):
            break


def main():
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("names", nargs="+", choices=CANDIDATES)
    arguments.add_argument(
        "--cache", type=pathlib.Path, help="a folder to keep fits in"
    )
    arguments.add_argument("--no-test", action="store_true", help="only validate")
    args = arguments.parse_args()
    for name in args.names:
        run(name, False, args)
        if name in CATEGORICAL_CANDIDATES:
            run(name, True, args)


if __name__ == "__main__":
    main()
