"""skrbm's time beside that of its peers, as ratios in one run.

    python benchmarks/speed.py DATA [calls] [bits] [shapes] [inference] [startup] ...

`--help` says what each part times.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

import numpy as np
from _common import cpu_timed, load_bits, parts_parser, process, timed
from _jobs import JOBS
from _peers import bare_products, fit_skrbm, peers, seconds_per_update
from _tables import show
from scipy import sparse
from sklearn import neural_network
from sklearn.model_selection import GridSearchCV

from skrbm import BernoulliRBM, GaussianRBM

N_EPOCHS = 10  # scikit-learn's default
#: Hidden units and batch size. The first are scikit-learn's defaults.
SETTINGS = [(256, 10), (500, 100)]
GOAL = -95
DENSITIES = (0.01, 0.13, 0.5)
PROGRAM = """
import json, time
import numpy as np
from sklearn.datasets import load_diabetes, load_digits

X = load_digits().data > 8
table = load_diabetes(as_frame=True, scaled=False).frame.convert_dtypes()
clock = [time.perf_counter()]
from skrbm import BernoulliRBM, MixedRBM, RBMSynthesizer
for _ in range(2):
    clock.append(time.perf_counter())
    {}
clock.append(time.perf_counter())
print(json.dumps(np.diff(clock).tolist()))
"""
FIRST_CALLS = {
    "the README's first example": (
        "rbm = BernoulliRBM(random_state=0).fit(X); "
        "rbm.transform(X), rbm.score(X), rbm.sample(64)"
    ),
    "its second": "RBMSynthesizer(random_state=0).fit(table).sample(3)",
    "a table's fit and score": "MixedRBM(random_state=0).fit(table).score(table)",
}


def calls(args):
    """Whole calls, as medians over seeds, beside a peer and the checkout --earlier."""
    with ExitStack() as stack:
        own = stack.enter_context(process(None))
        old = args.earlier and stack.enter_context(process(args.earlier))
        for name in args.only:
            job, peer = JOBS[name]
            pools = {"skrbm": own} | ({"earlier": old} if old else {})
            # The versions take turns. The median hides a first run that compiles.
            runs = [
                [pool.submit(job, args.data, seed).result() for pool in pools.values()]
                for seed in range(args.repeats)
            ]
            found = dict(zip(pools, np.median(runs, axis=0), strict=True))
            if peer:
                found[peer] = own.submit(job, args.data, 0, peer=True).result()
            print(f"{name}: seconds, ratio, {getattr(job, 'func', job).__doc__}")
            for who, (seconds, quality) in found.items():
                ratio = seconds / found["skrbm"][0]
                print(
                    f"  {who:28}{seconds:7.1f}{ratio:7.2f}{quality:10.3f}", flush=True
                )


def log_likelihoods(model, *data_sets):
    log_z = model.log_partition("ais", n_steps=5000, n_chains=100, random_state=0)
    return [model.log_likelihood(X, log_partition=log_z).mean() for X in data_sets]


def compare_fits(X, X_test, n_hidden, batch_size, others):
    """Print one row of ratios."""
    fit_skrbm(X[:500], n_hidden, batch_size, 1)  # `startup` times compilation.
    own, model = timed(fit_skrbm, X, n_hidden, batch_size, N_EPOCHS)
    seconds = {}
    for name, (fit, dtype) in others.items():
        rows = X.astype(dtype)
        fit(rows[:batch_size], n_hidden, batch_size, 1)
        seconds[name], _ = timed(fit, rows, n_hidden, batch_size, N_EPOCHS)
    print(
        f"{n_hidden:6}{batch_size:6}{own:8.1f}{log_likelihoods(model, X_test)[0]:8.1f}",
        *(f"{x / own:9.1f}" for x in seconds.values()),
        flush=True,
    )


def race(X, X_valid, X_test):
    """Lengthen the fit until the validation rows reach the goal."""
    print("\nepochs  seconds  validation    test")
    for n_epochs in (10, 12, 15, 20, 40):
        model = BernoulliRBM(
            algorithm="pcd",
            n_gibbs_steps=1,
            learning_rate=0.3,
            batch_size=100,
            n_iter=n_epochs,
            random_state=0,
        )
        seconds, _ = timed(model.fit, X)
        valid, test = log_likelihoods(model, X_valid, X_test)
        print(f"{n_epochs:6}{seconds:9.1f}{valid:12.1f}{test:8.1f}")
        if valid >= GOAL:
            return


def bits(args):
    """PCD-1 on binarised MNIST in float64, and the way to a likelihood of -95."""
    X, X_valid, X_test = load_bits(args.data, "mnist")
    X, others = X.astype(np.float64), peers() | {"products": (bare_products, "float32")}
    print("skrbm's seconds and test log-likelihood; each peer's time over skrbm's")
    print("hidden batch seconds   score", *(f"{name:>9}" for name in others))
    for shape in SETTINGS:
        compare_fits(X[: args.rows], X_test, *shape, others)
    race(X, X_valid, X_test)


def shapes(args):
    """The fastest peer's time for an update of 784 random bits, over skrbm's."""
    noise, others = np.random.default_rng(0).random((3000, 784)), peers()
    print("hidden batch", *(f"{density:>7.0%} ones   " for density in DENSITIES))
    for n_hidden in args.hidden:
        for batch_size in args.batch:
            cells, setting = [], (n_hidden, batch_size, args.seconds)
            for density in DENSITIES:
                X = (noise < density).astype(np.float32)
                own = seconds_per_update(fit_skrbm, X, *setting)
                best, name = min(
                    (seconds_per_update(fit, X.astype(dtype), *setting), name)
                    for name, (fit, dtype) in others.items()
                )
                cells.append(f"{best / own:5.1f} {name:9}")
            print(f"{n_hidden:6}{batch_size:6}", *cells, flush=True)


def in_sklearn(model, dtype):
    """The same model as scikit-learn holds it after a fit to `dtype`."""
    peer = neural_network.BernoulliRBM(model.n_components, random_state=0)
    for name in ("components_", "intercept_visible_", "intercept_hidden_"):
        setattr(peer, name, np.asfortranarray(getattr(model, name), dtype))
    return peer


def inference(args):
    """The methods of one fitted model, in skrbm and in scikit-learn."""
    X_train, _, test = load_bits(args.data, "mnist")
    model = fit_skrbm(X_train[:10_000], 256, 20, 2)
    half = np.random.default_rng(0).random(test.shape) < 0.5
    cases = [
        ("transform", "dense", test),
        ("transform", "CSR", sparse.csr_array(test)),
        ("transform", "50% ones", half),
        ("gibbs", "dense", test),
        ("score_samples", "dense", test),
    ]
    print(f"skrbm's milliseconds for {len(test):,} rows, and sklearn's time over that")
    print(
        f"{'method':14}{'rows':9}{'float64':>8}{'ratio':>7}{'float32':>9}{'ratio':>7}"
    )
    for method, form, rows in cases:
        cells = []
        for dtype in (np.float64, np.float32):
            X, both = rows.astype(dtype), (model, in_sklearn(model, dtype))
            own, peer = (
                min(timed(getattr(m, method), X)[0] for _ in range(args.repeats + 1))
                for m in both
            )
            cells.append(f"{1000 * own:8.0f}{peer / own:7.2f}")
        print(f"{method:14}{form:9}" + " ".join(cells), flush=True)


def start_up(job, cache):
    """In a new process: the import's seconds, and a first run's beyond a second's."""
    command = [sys.executable, "-c", PROGRAM.format(job)]
    output = subprocess.check_output(
        command, env=os.environ | {"NUMBA_CACHE_DIR": cache}
    )
    importing, first, second = json.loads(output)
    return importing, first - second


def search_seconds(n_jobs):
    X = (np.random.default_rng(0).random((6000, 300)) < 0.3).astype(np.float32)
    model = BernoulliRBM(n_iter=10, n_gibbs_steps=1, random_state=0)
    grid = {"batch_size": [20, 200], "learning_rate": [0.01, 0.1]}
    search = GridSearchCV(
        model, grid, scoring=pseudo_score, cv=2, n_jobs=n_jobs, refit=False
    )
    return min(timed(search.fit, X)[0] for _ in range(2))  # The first starts workers.


def pseudo_score(model, X):
    return model.score_samples(X[:100]).mean()


def startup(args):
    """The import, a first fit's compilation, loading from the cache, and a search."""
    for name, job in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            _, compiling = start_up(job, cache)
            importing, loading = start_up(job, cache)
        print(f"{name:32} {compiling:6.2f} s compiling, {loading:.2f} s from the cache")
    print(f"import skrbm, after scikit-learn {importing:6.2f} s", flush=True)
    ratio = search_seconds(1) / search_seconds(2)
    print(f"GridSearchCV, n_jobs=2 against 1 {ratio:6.2f} times as fast")


def gaussian(args):
    """An epoch of GaussianRBM over one of BernoulliRBM, whose SGD may be fused."""
    rows = {}
    for n_columns, batch_size in [(784, 100), (100, 100)]:
        X = np.random.default_rng(0).random((5000, n_columns), dtype=np.float32)
        row = {}
        for optimizer in ("sgd", "adam"):
            settings = {
                "batch_size": batch_size,
                "n_gibbs_steps": 1,
                "optimizer": optimizer,
            }

            def epoch(estimator, X=X, settings=settings):
                short, long = (
                    min(
                        cpu_timed(estimator(n_iter=n, **settings).fit, X)[0]
                        for _ in range(2)
                    )
                    for n in (1, 5)
                )
                return (long - short) / 4

            bernoulli = epoch(BernoulliRBM)
            row |= {
                f"{optimizer} Bernoulli s": bernoulli,
                f"{optimizer} ratio": epoch(GaussianRBM) / bernoulli,
            }
        rows[f"{n_columns} columns"] = row
    show("An epoch of 5,000 rows, 256 hidden units, batches of 100", rows)


def main():
    parts = calls, bits, shapes, inference, startup, gaussian
    arguments = parts_parser(__doc__.splitlines()[0], *parts)
    add = arguments.add_argument
    add("--repeats", type=int, default=3)
    add("--earlier", help="for calls: a checkout to compare with")
    add("--only", choices=JOBS, nargs="+", default=list(JOBS), help="for calls")
    add("--rows", type=int, default=10_000, help="for bits: those beside the peers")
    add("--hidden", type=int, nargs="+", default=[16, 256, 4096], help="for shapes")
    add("--batch", type=int, nargs="+", default=[1, 10, 100, 1000], help="for shapes")
    add("--seconds", type=float, default=0.2, help="for shapes: the least of a timing")
    args = arguments.parse_args()
    for part in args.parts:
        print(f"\n{part.__doc__}")
        part(args)


if __name__ == "__main__":
    main()
