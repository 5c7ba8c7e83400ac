"""The best test log-likelihood that BernoulliRBM reaches on each binary data set.

The candidate with the best validation likelihood meets the test rows once. A
likelihood is that of the more pessimistic of AIS and reverse AIS, and the final one is
annealed until the two agree.

    python benchmarks/likelihood_records.py DATA nade_adult
"""

import warnings

from _common import load_bits, load_mnist, on_device, parser, timed
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed

from skrbm import BernoulliRBM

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
    "mnist": [
        (500, "sgd", 0.3, 1e-5, 250, 200, 10),
        (500, "adam", 0.003, 3e-5, 250, 200, 10),
    ],
    "caltech101_silhouettes28": [
        (500, "sgd", 0.1, 1e-3, 205, 600, 20),
        (500, "adam", 0.002, 3e-4, 205, 600, 20),
        (500, "adam", 0.002, 1e-3, 205, 600, 20),
        (500, "adam", 0.002, 3e-3, 205, 600, 20),
    ],
    "nade_adult": [
        (32, "adam", 0.02, 1e-4, 250, 700, 20),
        (64, "adam", 0.02, 3e-5, 250, 700, 20),
        (64, "adam", 0.02, 1e-4, 250, 700, 20),
        (128, "adam", 0.01, 2e-4, 250, 700, 20),
    ],
    "nade_connect4": [
        (64, "adam", 0.02, 1e-5, 400, 350, 20),
        (128, "adam", 0.01, 1e-5, 400, 350, 20),
        (128, "adam", 0.01, 1e-4, 400, 350, 20),
    ],
    "nade_dna": [
        (256, "adam", 0.003, 2e-3, 100, 200, 5),
        (128, "adam", 0.003, 2e-3, 100, 400, 5),
    ],
    "nade_mushrooms": [
        (32, "adam", 0.02, 1e-4, 500, 1200, 60),
        (64, "adam", 0.02, 1e-4, 500, 1200, 60),
        (64, "adam", 0.02, 4e-4, 500, 1200, 60),
        (128, "adam", 0.02, 2e-4, 500, 1200, 60),
    ],
    "nade_nips": [
        (256, "sgd", 0.03, 1e-2, 50, 100, 3),
        (256, "sgd", 0.03, 6e-2, 50, 400, 3),
        (64, "sgd", 0.1, 3e-2, 50, 60, 3),
        (16, "adam", 0.003, 3e-2, 50, 300, 3),
        (256, "adam", 0.001, 1e-1, 50, 300, 3),
    ],
    "twenty_nltcs": [
        (32, "adam", 0.01, 1e-4, 500, 150, 10),
        (128, "adam", 0.01, 2e-4, 500, 150, 10),
    ],
    "twenty_plants": [
        (128, "adam", 0.01, 1e-4, 400, 200, 20),
        (256, "adam", 0.01, 2e-4, 400, 200, 20),
        (256, "adam", 0.01, 5e-5, 400, 200, 20),
    ],
    "twenty_accidents": [(128, "adam", 0.01, 1e-4, 250, 150, 20)],
}
IMAGES = {"mnist", "caltech101_silhouettes28"}


def fit(candidate, X, device):
    """One candidate. On a GPU it gets a stream of its own, so that fits overlap."""
    model = BernoulliRBM(random_state=0, **dict(zip(SETTINGS, candidate, strict=True)))
    if device != "cuda":
        return timed(model.fit, X)
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        result = timed(model.fit, X)
        torch.cuda.current_stream().synchronize()
    return result


def score(model, X, method, n_steps, n_chains):
    log_z = model.log_partition(method, n_steps=n_steps, n_chains=n_chains)
    return float(model.log_likelihood(X, log_partition=log_z).mean())


def run(name, args):
    train, valid, test = load_bits(args.data, name)
    if name == "mnist":
        train = load_mnist(args.data)[0][: len(train)]  # Drawn afresh at each use.
    train, valid, test = (on_device(X, args.device) for X in (train, valid, test))
    n_jobs = len(CANDIDATES[name]) if args.device == "cuda" else 1
    fits = Parallel(n_jobs, prefer="threads")(
        delayed(fit)(candidate, train, args.device) for candidate in CANDIDATES[name]
    )
    scores = []
    for candidate, (seconds, model) in zip(CANDIDATES[name], fits, strict=True):
        scores.append(score(model, valid, "auto", 1500, args.chains))
        print(
            f"  {candidate}: validation {scores[-1]:.2f}, {seconds:.0f} s", flush=True
        )

    _, model = fits[scores.index(max(scores))]
    for n_steps in (5000, 20_000, 80_000):
        forward, reverse = (
            score(model, test, method, n_steps, args.chains)
            for method in ("ais", "reverse_ais")
        )
        print(
            f"{name}: test {forward:.2f} by AIS and {reverse:.2f} by reverse AIS, "
            f"{n_steps} steps",
            flush=True,
        )
        if abs(forward - reverse) < (0.5 if name in IMAGES else 0.2):
            break


def main():
    arguments = parser(__doc__.splitlines()[0], device=True)
    arguments.add_argument("names", nargs="+", choices=CANDIDATES)
    arguments.add_argument("--chains", type=int, default=1000, help="for annealing")
    args = arguments.parse_args()
    # A candidate whose two directions disagree gets the lower score.
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in args.names:
        run(name, args)


if __name__ == "__main__":
    main()
