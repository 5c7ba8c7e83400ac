"""Whether the states that a model stores are nearer to its rows than its samples are.

Each figure is the share of reconstructions that are nearer to a training row than to
any of as many held-out rows, and in brackets the share that round to a training row.
"""

import numpy as np
from _common import load_bits, parser
from _datasets import split
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from skrbm import BernoulliRBM, BoltzmannMachine

N_STATES = 512


def data_sets(folder):
    """Names, each with training rows and as many others."""
    yield "digits", *split(load_digits().data > 8, 898, 898)
    for name, n_rows in [("nade_nips", 400), ("genomes_805", 1000)]:
        train, _, test = load_bits(folder, name)
        yield name, train[:n_rows], test[:n_rows]


def nearness(rows, train, held):
    own, others = (cdist(rows, X).min(axis=1) for X in (train, held))
    nearer = np.mean(own < others) + np.mean(own == others) / 2
    return f"{nearer:.2f} ({np.mean(cdist(rows.round(), train).min(axis=1) == 0):.2f})"


def main():
    folder, generator = parser(__doc__).parse_args().data, np.random.default_rng(0)
    print(f"{'':29}", *(f"{x:11}" for x in ["rows", "kept", "samples", "chains"]))
    for name, train, held in data_sets(folder):
        for kind in (BernoulliRBM, BoltzmannMachine):
            model = kind(random_state=0).fit(train)
            drawn = model.sample(N_STATES, random_state=0)
            rows, chains = generator.choice(train, N_STATES), model._state.algorithm
            sets = [rows, model._arrays["data_states"], drawn, chains["chains"]]
            if kind is BernoulliRBM:
                for i in (0, 2):
                    means = model.transform(sets[i])
                    sets[i] = 1.0 * (generator.random(means.shape) < means)
                sets = [model.inverse_transform(h) for h in sets]
            found = (nearness(x[:, : train.shape[1]], train, held) for x in sets)
            print(f"{name:12} {kind.__name__:16}", *found, flush=True)


if __name__ == "__main__":
    main()
