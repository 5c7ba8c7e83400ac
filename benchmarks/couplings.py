"""Couplings of spins, and the contacts and samples of a protein family.

python benchmarks/couplings.py DATA [spins] [protein]
"""

import itertools

import numpy as np
from _common import parser, timed
from scipy.special import softmax

from skrbm import BernoulliRBM, BoltzmannMachine, CategoricalRBM
from skrbm.algorithms import PersistentContrastiveDivergence
from skrbm.diagnostics import contact_scores, effective_couplings, sequence_weights

N_STATES = 21
SETTINGS = {
    "algorithm": PersistentContrastiveDivergence(jumps=False),
    "n_iter": 30,
    "batch_size": 256,
    "n_gibbs_steps": 3,
    "learning_rate": 0.005,
    "weight_decay": 0.002,
}


def spins(args):
    """The largest error in 12 spins' couplings, from 30,000 exact samples."""
    states = np.array(list(itertools.product([-1, 1], repeat=12)))
    for scale, seed in itertools.product([0.15, 0.3], range(3)):
        generator = np.random.default_rng(seed)
        upper = np.triu(generator.normal(scale=scale, size=(12, 12)), 1)
        p = softmax(np.vecdot(states @ upper, states))
        X = generator.choice(states, 30_000, p=p)
        print(f"Couplings of deviation {scale}:", end="")
        for model in (BernoulliRBM(), BoltzmannMachine(0)):
            found = effective_couplings(model.set_params(random_state=seed).fit(X))
            error = np.abs(found - upper - upper.T).max()
            print(f"  {type(model).__name__} {error:.3f}", end="", flush=True)
        print()


def precision(scores, distances):
    """Of the top 2L pairs more than four sites apart, for contacts under 8 ångström."""
    pairs = np.triu_indices(len(scores), 5)
    return np.mean(distances[pairs][np.argsort(-scores[pairs])[: 2 * len(scores)]] < 8)


def correlations(X, weights=None):
    """The connected ones, of each pair of states at two different sites."""
    states = np.eye(N_STATES, dtype="f")[X].reshape(len(X), -1)
    sites = np.arange(states.shape[1]) // N_STATES
    covariances = np.cov(states.T, aweights=weights, dtype="f")
    return covariances[sites[:, None] < sites]


def protein(args):
    """PF00072, by an RBM."""
    data = np.load(args.data / "pf00072_response_regulator.npz")
    train, test, distances = data["X_train"], data["X_test"], data["distances"]
    categories = [list(range(N_STATES))] * train.shape[1]
    model = CategoricalRBM(512, categories=categories, random_state=0, **SETTINGS)
    seconds, scores = timed(
        lambda: contact_scores(model.fit(train, sample_weight=sequence_weights(train)))
    )
    print(
        f"Precision {precision(scores, distances):.3f} in {seconds:.0f} s; plmDCA "
        f"{precision(data['plmdca_scores'], distances):.3f}",
        flush=True,
    )
    seconds, drawn = timed(lambda: model.sample(10_000, random_state=0))
    both = correlations(drawn), correlations(test, sequence_weights(test))
    print(f"Pearson {np.corrcoef(*both)[0, 1]:.3f}; sampling took {seconds:.0f} s")


def main():
    parts = {f.__name__: f for f in (spins, protein)}
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("parts", nargs="*", default=list(parts))
    args = arguments.parse_args()
    for part in args.parts:
        print(f"\n{parts[part].__doc__}")
        parts[part](args)


if __name__ == "__main__":
    main()
