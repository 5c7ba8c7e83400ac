"""DeepBoltzmannMachine at its defaults, beside BernoulliRBM at its own; and tuned.

    python benchmarks/deep_boltzmann.py DATA [--only digits mnist tuned]

Each figure is for held-out rows, by the lower of forward and reverse AIS.
"""

import copy

from _common import load_bits, load_mnist, parser, timed
from _datasets import DEVELOPMENT, stored

from skrbm import BernoulliRBM, DeepBoltzmannMachine

SETS = {"digits": DEVELOPMENT["digits"], "mnist": stored("mnist")}
#: Those of the tuned RBM, with half its epochs.
TUNED = {
    "hidden_layer_sizes": (500, 1000),
    "algorithm": "pcd",
    "learning_rate": 0.2,
    "weight_decay": 2e-5,
    "batch_size": 100,
    "n_iter": 100,
    "n_gibbs_steps": 3,
}


def score(model, X, n_chains=256, n_steps=2000):
    method = getattr(model, "log_likelihood", model.score_samples)
    ways = "ais", "reverse_ais"
    found = (model.log_partition(x, n_chains=n_chains, n_steps=n_steps) for x in ways)
    return min(method(X, log_partition=log_z).mean() for log_z in found)


def without_top(model, X):
    """The machine whose top layer is replaced by its mean over the rows X."""
    model = copy.deepcopy(model)
    model.intercepts_[-2] += model.coefs_[-1] @ model.transform(X).mean(axis=0)
    model.coefs_[-1][:] = 0
    return model


def defaults(name, folder):
    train, held = SETS[name](folder)
    seconds, model = timed(DeepBoltzmannMachine(random_state=0).fit, train)
    print(
        f"{name:7} bound {score(model, held):.2f} in {seconds:.0f} s; without the "
        f"top layer {score(without_top(model, train[:5000]), held):.2f}",
        flush=True,
    )
    rbm = BernoulliRBM(random_state=0).fit(train)
    print(f"{name:7} BernoulliRBM {score(rbm, held):.2f}", flush=True)


def tuned(folder):
    train, _, test = load_bits(folder, "mnist")
    grey = load_mnist(folder)[0][: len(train)]  # Drawn afresh at each use.
    seconds, model = timed(DeepBoltzmannMachine(random_state=0, **TUNED).fit, grey)
    bound = score(model, test, 64, 20_000)
    print(f"tuned   bound {bound:.2f} in {seconds:.0f} s", flush=True)
    rest = score(without_top(model, train[:5000]), test, 64, 2000)
    print(f"tuned   without the top layer {rest:.2f}")


def main():
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("--only", nargs="+", default=[*SETS, "tuned"])
    args = arguments.parse_args()
    for name in args.only:
        if name == "tuned":
            tuned(args.data)
        else:
            defaults(name, args.data)


if __name__ == "__main__":
    main()
