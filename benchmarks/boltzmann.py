"""BoltzmannMachine at its defaults: Ising couplings, recall and parity."""

import itertools

import numpy as np
from scipy.special import softmax

from skrbm import BoltzmannMachine


def patterns(n_bits):
    return np.array(list(itertools.product([0, 1], repeat=n_bits)))


def ising(generator):
    pairs, states = np.triu_indices(16, 1), patterns(16)
    couplings, spins = np.triu(generator.normal(0, 0.25, (16, 16)), 1), 2 * states - 1
    X = generator.choice(states, 20_000, p=softmax(np.vecdot(spins @ couplings, spins)))
    found = BoltzmannMachine(0, random_state=0).fit(X).visible_couplings_
    correlation = np.corrcoef(found[pairs], couplings[pairs])[0, 1]
    print(f"Ising, correlation of the couplings: {correlation:.4f}")


def recall(generator):
    stored = generator.integers(2, size=(5, 100))
    model = BoltzmannMachine(0, random_state=0).fit(stored)
    wanted = np.repeat(stored, 100, axis=0)
    flips = generator.permuted(np.tile(np.arange(100) < 10, (500, 1)), axis=1)
    n_right = np.all(model.recall(wanted ^ flips) == wanted, axis=1).sum()
    print(f"Recall, cues restored exactly: {n_right} of {len(wanted)}")


def parity():
    even = patterns(4)[patterns(4).sum(axis=1) % 2 == 0]
    for n_hidden in 0, 4, 8, 16:
        models = [BoltzmannMachine(n_hidden, random_state=seed) for seed in range(3)]
        masses = [np.exp(m.fit(even).log_likelihood(even)).sum() for m in models]
        print(f"Parity, {n_hidden} hidden, mass on even rows: {np.round(masses, 2)}")


if __name__ == "__main__":
    ising(np.random.default_rng(0))
    recall(np.random.default_rng(0))
    parity()
