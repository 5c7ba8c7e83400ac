"""Couplings of spins, and the contacts and samples of a protein family.

python benchmarks/couplings.py DATA [spins] [lattice] [potts] [protein]
"""

import itertools

import numpy as np
from _common import parser, timed
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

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


def ising(temperature, side=12, n_samples=4000):
    """Spins of a periodic lattice with J = 1, by heat-bath sweeps from order."""
    generator = np.random.default_rng(0)
    s = generator.choice([-1, 1], (n_samples, 1, 1)) * np.ones((side, side))
    s, is_black = s.astype("i1"), np.indices((side, side)).sum(axis=0) % 2 == 1
    ups = expit(2 * np.arange(-4, 5) / temperature)
    for part in (is_black, ~is_black) * 500:
        fields = sum(np.roll(s, step, axis) for step in (1, -1) for axis in (1, 2))
        s = np.where(
            part, 2 * (generator.random(s.shape) < ups[fields + 4]).astype("i1") - 1, s
        )
    return s.reshape(n_samples, -1).astype(int)


def by_regression(X):
    """The couplings from a logistic regression of each spin on the others."""
    others = ~np.eye(X.shape[1], dtype=bool)
    couplings = np.zeros(others.shape)
    for i, own in enumerate(others):
        couplings[i, own] = LogisticRegression().fit(X[:, own], X[:, i]).coef_[0] / 2
    return (couplings + couplings.T) / 2


def lattice(args):
    """On 12 x 12 spins, the neighbours' mean coupling and samples, over the truth."""
    ring = np.roll(np.eye(12), 1, axis=0) + np.roll(np.eye(12), -1, axis=0)
    bonds = np.kron(ring, np.eye(12)) + np.kron(np.eye(12), ring) > 0
    models = {
        "BoltzmannMachine(0)": BoltzmannMachine(0),
        "with the mask": BoltzmannMachine(0, connectivity=bonds),
        'algorithm="pl"': BoltzmannMachine(0, algorithm="pl"),
        "BernoulliRBM()": BernoulliRBM(),
        "logistic regression": None,
    }

    def measures(s):
        return np.array([np.mean(s @ bonds * s), np.abs(s.mean(axis=1)).mean()])

    print(f"{'':26} coupling   RMSE seconds energy, magnetisation")
    for temperature in (1.8, 2.0, 2.269, 3.0):
        X = ising(temperature)
        for name, model in models.items():
            seconds, found = timed(
                model.set_params(random_state=0).fit if model else by_regression, X
            )
            found, ratios = effective_couplings(model) if model else found, ""
            if model and temperature == 2.269:
                ratios = (measures(model.sample(4000)) / measures(X)).round(3)
            error = np.sqrt(np.mean((found - bonds / temperature) ** 2))
            print(
                f"{temperature:5} {name:20} {found[bonds].mean() * temperature:8.3f} "
                f"{error:6.3f} {seconds:7.0f} {ratios}",
                flush=True,
            )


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


def potts(args):
    """PF00072, by a Potts model."""
    data = np.load(args.data / "pf00072_response_regulator.npz")
    weights = sequence_weights(X := data["X_train"])
    for algorithm in ("auto", "pl"):
        model = BoltzmannMachine(0, algorithm=algorithm, random_state=0)
        seconds, _ = timed(lambda own=model: own.fit(X, sample_weight=weights))
        found = precision(contact_scores(model), data["distances"])
        print(f"{algorithm}: precision {found:.3f} in {seconds:.0f} s", flush=True)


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
    parts = {f.__name__: f for f in (spins, lattice, potts, protein)}
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("parts", nargs="*", default=list(parts))
    args = arguments.parse_args()
    for part in args.parts:
        print(f"\n{parts[part].__doc__}")
        parts[part](args)


if __name__ == "__main__":
    main()
