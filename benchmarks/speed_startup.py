"""Time the import, a first fit's compilation, loading from the cache, and a search."""

import argparse
import json
import os
import subprocess
import sys
import tempfile

import numpy as np
from _common import timed
from sklearn.model_selection import GridSearchCV

from skrbm import BernoulliRBM

PROGRAM = """
import json, time
import numpy as np
from sklearn.datasets import load_digits

digits = load_digits().data
table = np.c_[digits[:, 20:26] + 0.5, digits[:, 26:32] // 5]
kinds = dict.fromkeys(range(6, 12), "categorical")
clock = [time.perf_counter()]
from skrbm import BernoulliRBM, MixedRBM
for _ in range(2):
    clock.append(time.perf_counter())
    {}
clock.append(time.perf_counter())
print(json.dumps(np.diff(clock).tolist()))
"""
JOBS = {
    "the README's first example": (
        "X = digits > 8; rbm = BernoulliRBM(random_state=0).fit(X); "
        "rbm.transform(X), rbm.score(X), rbm.sample(64)"
    ),
    "a fit to a table": "MixedRBM(visible_types=kinds, random_state=0).fit(table)",
}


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


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name, job in JOBS.items():
        with tempfile.TemporaryDirectory() as cache:
            _, compiling = start_up(job, cache)
            importing, loading = start_up(job, cache)
        print(f"{name:32} {compiling:6.2f} s compiling, {loading:.2f} s from the cache")
    print(f"import skrbm, after scikit-learn {importing:6.2f} s", flush=True)
    ratio = search_seconds(1) / search_seconds(2)
    print(f"GridSearchCV, n_jobs=2 against 1 {ratio:6.2f} times as fast")


if __name__ == "__main__":
    main()
