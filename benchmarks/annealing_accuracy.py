"""Annealed log Z against the exact sum, on models small enough to enumerate."""

import time
from functools import partial

import numpy as np
from _common import load_bits, parser
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs

from skrbm import BernoulliRBM, CategoricalRBM, GaussianRBM, MixedRBM
from skrbm._inference import ais
from skrbm._inference.anchors import broad
from skrbm._inference.path import Path
from skrbm._random import Stream
from skrbm.diagnostics import universal_rbm


def random_model(n_visible, n_hidden, scale, seed):
    """Normal weights, with the biases that make zeros and ones alike."""
    W = np.random.default_rng(seed).normal(0, scale, (n_hidden, n_visible))
    return BernoulliRBM.from_parameters(W, -W.sum(axis=0) / 2, -W.sum(axis=1) / 2)


def narrow_model(n_visible, lead, seed):
    """Nearly fair coins, and one pattern that outweighs them by `lead` nats."""
    generator = np.random.default_rng(seed)
    W, c = generator.normal(0, 0.1, (6, n_visible)), np.zeros(6)
    W[0] = generator.choice([-8, 8], n_visible)
    c[0] = lead + n_visible * np.log(2) - np.logaddexp(0, W[0]).sum()
    return BernoulliRBM.from_parameters(W, np.zeros(n_visible), c)


def pattern_model(n_visible, n_patterns, seed):
    """All the mass on a few patterns, in unequal shares."""
    generator = np.random.default_rng(seed)
    X = generator.integers(0, 2, (n_patterns, n_visible))
    return universal_rbm(X, sample_weight=generator.dirichlet(np.ones(n_patterns)))


def trained(estimator, X, n_components, **settings):
    """A model fitted by about 1,500 updates."""
    settings = {"batch_size": 32, "n_iter": 48_000 // len(X)} | settings
    return estimator(n_components, random_state=0, **settings).fit(X)


def models(folder):
    """(name, function that makes the model) pairs."""
    for seed, shape in enumerate([(12, 12), (40, 10), (10, 60), (100, 14)]):
        for scale in (0.3, 1, 2, 4):
            yield (
                f"random {shape} × {scale}",
                partial(random_model, *shape, scale, seed),
            )
    for seed, case in enumerate([(30, 3), (60, 10), (100, 10), (100, 0)]):
        yield f"narrow {case}", partial(narrow_model, *case, seed)
    for seed, case in enumerate([(16, 2), (30, 5), (64, 12)]):
        yield f"patterns {case}", partial(pattern_model, *case, seed)

    bits = {"digits": load_digits().data / 16}
    for name in ("nade_mushrooms", "nade_adult", "nade_connect4", "twenty_plants"):
        bits[name] = load_bits(folder, name)[0][:2000]
    for name, X in bits.items():
        for algorithm in ("cd", "pcd"):
            for rate in (0.1, 0.5):
                settings = {"algorithm": algorithm, "learning_rate": rate}
                model = partial(trained, BernoulliRBM, X, 14, **settings)
                yield f"{name} {algorithm} {rate}", model
    for hidden, columns in [
        ("softmax", slice(64)),
        ("truncated_gaussian", slice(18, 32)),
    ]:
        X = bits["digits"][:, columns]
        yield f"digits {hidden}", partial(trained, BernoulliRBM, X, 16, hidden=hidden)

    iris, species = load_iris(return_X_y=True)
    real = {"iris": iris, "wine": load_wine().data}
    for n_features, n_centers in [(2, 2), (10, 4), (30, 3)]:
        blobs = make_blobs(600, n_features, centers=n_centers, random_state=0)[0]
        real[f"blobs {n_features, n_centers}"] = blobs
    for name, X in real.items():
        yield f"{name} gaussian", partial(trained, GaussianRBM, X, 10)
    yield "iris categorical", partial(trained, CategoricalRBM, np.round(2 * iris), 12)
    table, kinds = np.c_[iris, species], {4: "categorical"}
    yield "iris mixed", partial(trained, MixedRBM, table, 10, visible_types=kinds)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="a part of the models' names")
    args, outcomes = arguments.parse_args(), []
    print(f"{'model':28}{'log Z':>9}{'forward':>16}{'reverse':>16}{'plain':>8} seconds")
    for name, make in models(args.data):
        if args.only not in name:
            continue
        model = make()
        exact, path = (
            model.log_partition("exact").value,
            Path(model._model(model._working_like())),
        )
        # What log_partition("ais") and ("reverse_ais") do, in one run and not two.
        start = time.process_time()
        data = model._reverse_starts(path.model, None, Stream(1))
        low, high = ais.both_ways(path, data, None, None, Stream(0))
        seconds = time.process_time() - start
        path = Path(path.model, broad(path.model))
        plain = ais.forward(path, 100, 1000, Stream(0)).value - exact
        outcomes.append(
            {
                "forward within 0.1 nats": abs(low.value - exact) < 0.1,
                "bracketed within two standard errors": (
                    low.value - 2 * low.stderr <= exact <= high.value + 2 * high.stderr
                ),
                "warned": ais.disagree(low, high),
                "off by 0.3 nats with no warning": (
                    abs(low.value - exact) > 0.3 and not ais.disagree(low, high)
                ),
                "plain AIS (100 chains, 1,000 steps) within 0.1 nats": abs(plain) < 0.1,
            }
        )
        errors = "".join(
            f"{x.value - exact:+9.3f} ±{x.stderr:5.3f}" for x in (low, high)
        )
        print(f"{name:28}{exact:9.2f}{errors}{plain:+8.2f}{seconds:8.1f}", flush=True)
    for claim in outcomes[0]:
        print(f"{claim}: {sum(each[claim] for each in outcomes)} of {len(outcomes)}")


if __name__ == "__main__":
    main()
