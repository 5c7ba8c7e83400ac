"""The time of annealing over that of its bare matrix products, and of default calls."""

import warnings

import numpy as np
from _common import cpu_timed, load_bits, parser
from sklearn.datasets import load_digits

from skrbm import BernoulliRBM
from skrbm._inference.anchors import broad
from skrbm._inference.annealing import ascend
from skrbm._inference.path import Path
from skrbm._random import Stream

N_CHAINS, N_STEPS, N_REPEATS = 100, 40, 5


def bare_products(weights):
    """The two dense products of each step, and nothing else."""
    v, h = (np.ones((N_CHAINS, size), weights.dtype) for size in weights.shape)
    for _ in range(N_STEPS):
        v @ weights
        h @ weights.T


def report_ratios(name, rbm):
    """The least time of each path, over the least time of the products."""
    model = rbm._model(rbm._working_like())
    paths = Path(model, broad(model)), Path(model)
    calls = [(bare_products, paths[0].model.coupling.weights)]
    calls += [(ascend, path, N_CHAINS, N_STEPS, Stream(0)) for path in paths]
    times = [[cpu_timed(*call)[0] for call in calls] for _ in range(N_REPEATS)]
    bare, plain, anchored = np.min(times, axis=0)
    print(
        f"{name}: plain {plain / bare:.2f}, anchored {anchored / bare:.2f} × products"
    )


def report_defaults(name, rbm):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        elapsed, result = cpu_timed(rbm.log_partition)
    print(f"{name}: log_partition() {elapsed:.2f} s, {result}, {len(caught)} warnings")
    print(f"{name}: sample(1000) {cpu_timed(rbm.sample, 1000)[0]:.1f} s", flush=True)


def main():
    X = load_bits(parser(__doc__).parse_args().data, "mnist")[0]
    mnist = {
        n: BernoulliRBM(n, n_iter=1, batch_size=50, random_state=0).fit(X)
        for n in (256, 500)
    }
    for n, rbm in mnist.items():
        report_ratios(f"MNIST, {n} hidden", rbm)
    report_defaults("MNIST, 256 hidden", mnist[256])
    digits = load_digits().data / 16
    report_defaults("digits, 256 hidden", BernoulliRBM(random_state=0).fit(digits))


if __name__ == "__main__":
    main()
