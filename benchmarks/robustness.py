"""Whether the defaults can be trusted: each figure is the worst of five seeds.

    python benchmarks/robustness.py DATA [cases] [sets] [aside] [shares] [likelihoods]

With the fits of ten times the epochs, the whole takes hours on two cores.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from _common import load_bits, parser, timed
from _datasets import DEVELOPMENT, SET_ASIDE, stored
from scipy import sparse, stats
from scipy.special import logsumexp
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import skrbm
from skrbm import BernoulliRBM, MixedRBM, RBMClassifier, RBMImputer

N_CHAINS, N_STEPS = 256, 1000


def independent(train, held):
    """The held-out log-likelihood of independent columns."""
    if not isinstance(train, pd.DataFrame):
        means = (train.sum(axis=0) + 0.5) / (len(train) + 1)
        return np.log(np.where(held, means, 1 - means)).sum(axis=1).mean()
    total = 0.0
    for name, column in train.items():
        if pd.api.types.is_numeric_dtype(column):
            normal = stats.norm(column.mean(), column.std(ddof=0))
            total += normal.logpdf(held[name]).mean()
        else:
            counts = column.value_counts()
            seen = held[name].map(counts).fillna(0) + 0.5
            total += np.log(seen / (len(column) + len(counts) / 2)).mean()
    return total


def score(model, X):
    """By the lower of the two directions."""
    log_z = model.log_partition(n_chains=N_CHAINS, n_steps=N_STEPS)
    if log_z.method == "ais":
        back = model.log_partition("reverse_ais", n_chains=N_CHAINS, n_steps=N_STEPS)
        log_z = max(log_z, back, key=lambda estimate: estimate.value)
    return model.log_likelihood(X, log_partition=log_z).mean()


def fits(train, args):
    """For each seed, the default model and its time, and the one of 10× the epochs."""
    kind = MixedRBM if isinstance(train, pd.DataFrame) else BernoulliRBM
    for seed in range(args.seeds):
        seconds, model = timed(kind(random_state=seed).fit, train)
        longer = kind(n_iter=10 * model.n_iter_, random_state=seed)
        yield seconds, model, longer.fit(train) if seed < args.longer else None


def chosen(sets, args):
    names = [name for name in sets if not args.only or name in args.only]
    return ((name, *sets[name](args.data)) for name in names)


def compare(collection, args):
    print(f"{'':25} independent  default  gain  10× epochs  change  seconds")
    for name, train, held in chosen(collection, args):
        base, rows = independent(train, held), []
        for seconds, model, longer in fits(train, args):
            own, long = score(model, held), score(longer, held) if longer else np.nan
            rows.append([own, long, (long - own) / abs(own), -seconds])
        own, _, _, seconds = np.min(rows, axis=0)
        _, long, change, _ = np.min(rows[: args.longer or 1], axis=0)
        print(
            f"{name:25} {base:11.2f} {own:8.2f} {(own - base) / abs(base):+5.0%} "
            f"{long:11.2f} {change:+7.1%} {-seconds:8.1f}",
            flush=True,
        )


def sets(args):
    """Held-out likelihoods on the data that the rules were chosen on."""
    compare(DEVELOPMENT, args)


def aside(args):
    """The same on data that was set aside."""
    compare(SET_ASIDE, args)


def cluster_error(model, train, n_clusters=8):
    """The total variation between k-means clusters' shares in data and in samples."""
    clusters = KMeans(n_clusters, n_init=3, random_state=0).fit(train.astype("f"))
    drawn = clusters.predict(np.asarray(model.sample(1000, random_state=0), "f"))
    data, own = (
        np.bincount(x, minlength=n_clusters) / len(x) for x in (clusters.labels_, drawn)
    )
    return np.abs(data - own).sum() / 2


def shares(args):
    """The error in the clusters' shares: of two for the two digits, else of eight."""
    names = ["zeros_and_ones", "genomes_805", "caltech101_silhouettes28"]
    collection = {name: DEVELOPMENT[name] for name in names}
    for name, train, held in chosen(collection | {"mnist": stored("mnist")}, args):
        n_clusters, rows = 2 if name == "zeros_and_ones" else 8, []
        for seconds, *models in fits(train, args):
            errors = [m and cluster_error(m, train, n_clusters) for m in models]
            rows.append([*errors, -score(models[0], held), seconds])
        rows = np.array(rows, dtype=float)
        own, _, loss, seconds = rows.max(axis=0)
        long = rows[: args.longer or 1, 1].max()
        print(
            f"{name:25} default {own:.2f}, 10× epochs {long:.2f}; held-out "
            f"{-loss:.2f}, {seconds:.1f} s",
            flush=True,
        )


def likelihoods(args):
    """Test likelihoods of the first seed, from longer annealing."""
    for name in ["nade_adult", "nade_connect4", "caltech101_silhouettes28", "mnist"]:
        if args.only and name not in args.only:
            continue
        train, _, test = load_bits(args.data, name)
        seconds, model = timed(BernoulliRBM(random_state=0).fit, train)
        found = [
            model.log_likelihood(test, log_partition=log_z).mean()
            for method in ("ais", "reverse_ais")
            for log_z in [model.log_partition(method, n_chains=256, n_steps=4000)]
        ]
        print(f"{name:25} {found[0]:.2f} forward, {found[1]:.2f} back, {seconds:.1f} s")


# Inputs that are known to mislead RBMs. Each gives its error, for a seed.


def repeated_columns(seed, kind=BernoulliRBM):
    """Nats lost a row, of at most 4.5 (the least possible is 3.1)."""
    bits = np.random.default_rng(0).random((1500, 6)) < [0.1, 0.2, 0.3, 0.5, 0.7, 0.9]
    X = np.repeat(bits, 15, axis=1)
    return -score(kind(random_state=seed).fit(X), X)


def repeated_columns_general(seed):
    """The same for BoltzmannMachine."""
    return repeated_columns(seed, skrbm.BoltzmannMachine)


def log_z_under_a_bound(seed):
    """Nats by which two chains' log Z is under a sum over rows, of at most 0."""
    rows = np.repeat(list(itertools.product([0, 1], repeat=5)), 12, axis=1)
    model = BernoulliRBM(64, algorithm="cd", random_state=seed).fit(
        np.tile(rows, (9, 1))
    )
    estimate = model.log_partition("ais", n_chains=2, n_steps=10)
    return logsumexp(-model.free_energy(rows)) - estimate.value


def wide_sparse_features(seed):
    """The error rate from features of 10,000 sparse bits, of at most 0.1."""
    generator = np.random.default_rng(0)
    y = generator.integers(4, size=1000)
    own = 200 * y[:, None] + generator.integers(200, size=(1000, 10))
    words = np.c_[generator.integers(10_000, size=(1000, 20)), own].ravel()
    cells = np.ones(len(words), dtype=bool), words, np.arange(0, len(words) + 1, 30)
    X = sparse.csr_array(cells, shape=(1000, 10_000))
    H = BernoulliRBM(100, random_state=seed).fit(X[:700]).transform(X)
    return 1 - LogisticRegression().fit(H[:700], y[:700]).score(H[700:], y[700:])


def two_clusters(share, distance, n_rows):
    generator = np.random.default_rng(0)
    far = generator.random(n_rows) < share
    return generator.normal(size=(n_rows, 4)) + distance * far[:, None], far


def block_of_missing_cells(seed):
    """The error in a cluster's share of conditional draws, of at most 0.1."""
    X, far = two_clusters(0.3, 10, 1500)
    X = np.c_[X, np.arange(len(X)) % 2]
    rbm, rows = (
        RBMImputer(random_state=seed).fit(X).rbm_,
        X[:600] + ([np.nan] * 4 + [0]),
    )
    return abs(np.mean(rbm.sample_conditional(rows)[:, 0] > 5) - far.mean())


def rare_class(seed):
    """The error in a 2% class's mean, of at most 0.4."""
    X, rare = two_clusters(0.02, 4, 3000)
    rbm = MixedRBM(random_state=seed).fit(np.c_[X, rare])
    drawn = rbm.sample_conditional(np.tile([np.nan] * 4 + [1], (400, 1)))
    return abs(drawn[:, :4].mean() - X[rare].mean())


def rare_class_classifier(seed):
    """The same for RBMClassifier."""
    X, rare = two_clusters(0.02, 4, 3000)
    drawn = RBMClassifier(random_state=seed).fit(X, rare).sample(400, y=True)[0]
    return abs(drawn.mean() - X[rare].mean())


def multiple_imputation(seed):
    """The error in a slope where y is missing for large x, of at most 0.05."""
    generator = np.random.default_rng(0)
    x, noise = generator.normal(size=(2, 1000))
    y = 0.9 * x + 0.19**0.5 * noise
    X = np.c_[x, np.where(generator.logistic(size=1000) < 2 * x, np.nan, y)]
    rbm = RBMImputer(random_state=seed).fit(X).rbm_
    drawn = np.mean([rbm.sample_conditional(X)[:, 1] for _ in range(10)], axis=0)
    return abs(np.polyfit(x, drawn - y, 1)[0])


def small_linear_table(seed):
    """The error in y = 2x, learnt from 10 rows, of at most 2."""
    x = np.linspace(1, 20, 10)
    imputer = RBMImputer(random_state=seed).fit(np.c_[x, 2 * x])
    return np.abs(imputer.transform([[2, np.nan], [18, np.nan]])[:, 1] - [4, 36]).max()


def huge_rate(seed):
    """Whether learning_rate=1e3 passes in silence, which it must not."""
    with warnings.catch_warnings(record=True, action="always") as said:
        model = skrbm.GaussianRBM(learning_rate=1e3, random_state=seed)
        try:
            model.fit(load_wine().data)
        except ValueError as error:
            return float("learning_rate" not in str(error))
    return float(not any("learning_rate" in str(x.message) for x in said))


def weak_signal(seed):
    """The classifier's accuracy under that of logistic regression, of about 0."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(22_500, 20))
    odds = 0.12 * X @ generator.normal(size=(20, 3))
    y = np.argmax(odds + generator.gumbel(size=odds.shape), axis=1)
    linear, own = (
        model.fit(X[:2500], y[:2500]).score(X[2500:], y[2500:])
        for model in (LogisticRegression(), RBMClassifier(random_state=seed))
    )
    return linear - own


def cases(args):
    """Inputs that are known to mislead RBMs."""
    for case in [
        repeated_columns,
        repeated_columns_general,
        log_z_under_a_bound,
        wide_sparse_features,
        block_of_missing_cells,
        rare_class,
        rare_class_classifier,
        multiple_imputation,
        small_linear_table,
        huge_rate,
        weak_signal,
    ]:
        if not args.only or case.__name__ in args.only:
            worst = max(case(seed) for seed in range(args.seeds))
            print(f"{case.__name__:25} {worst:7.3f}  {case.__doc__}", flush=True)


def main():
    parts = {f.__name__: f for f in (cases, sets, aside, shares, likelihoods)}
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("parts", nargs="*", default=list(parts))
    arguments.add_argument("--only", nargs="+", help="names of data sets or cases")
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument(
        "--longer", type=int, default=5, help="how many seeds get ten times the epochs"
    )
    args = arguments.parse_args()
    warnings.simplefilter("always", ConvergenceWarning)
    warnings.showwarning = lambda message, *_: print(f"  ({str(message)[:70]}…)")
    BernoulliRBM().fit(np.eye(64))  # Compiled code is loaded before any clock starts.
    for part in args.parts:
        print(f"\n{parts[part].__doc__}")
        parts[part](args)


if __name__ == "__main__":
    main()
