"""DeepBoltzmannMachine at its defaults, beside BernoulliRBM at its own.

    python benchmarks/deep_boltzmann.py DATA [--only digits mnist]

Each figure is for held-out rows, by the lower of forward and reverse AIS.
"""

import copy

from _common import parser, timed
from _datasets import DEVELOPMENT, stored

from skrbm import BernoulliRBM, DeepBoltzmannMachine

SETS = {"digits": DEVELOPMENT["digits"], "mnist": stored("mnist")}


def score(model, X):
    method = getattr(model, "log_likelihood", model.score_samples)
    return min(
        method(
            X, log_partition=model.log_partition(way, n_chains=256, n_steps=2000)
        ).mean()
        for way in ("ais", "reverse_ais")
    )


def without_top(model, X):
    """The machine whose top layer is replaced by its mean over the rows X."""
    model = copy.deepcopy(model)
    model.intercepts_[-2] += model.coefs_[-1] @ model.transform(X).mean(axis=0)
    model.coefs_[-1][:] = 0
    return model


def main():
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("--only", nargs="+", default=list(SETS))
    args = arguments.parse_args()
    for name in args.only:
        train, held = SETS[name](args.data)
        seconds, model = timed(DeepBoltzmannMachine(random_state=0).fit, train)
        print(
            f"{name:7} bound {score(model, held):.2f} in {seconds:.0f} s; without the "
            f"top layer {score(without_top(model, train[:5000]), held):.2f}",
            flush=True,
        )
        rbm = BernoulliRBM(random_state=0).fit(train)
        print(f"{name:7} BernoulliRBM {score(rbm, held):.2f}", flush=True)


if __name__ == "__main__":
    main()
