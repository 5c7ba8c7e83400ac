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
import sklearn.neural_network

X = (np.random.default_rng(0).random((200, 784)) < 0.13).astype(float)
clock = [time.perf_counter()]
import skrbm
for _ in range(2):
    clock.append(time.perf_counter())
    skrbm.BernoulliRBM(n_iter=1).fit(X)
clock.append(time.perf_counter())
print(json.dumps(np.diff(clock).tolist()))
"""


def start_up(cache):
    """In a new process: the import's seconds, and a first fit's beyond a second's."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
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
    with tempfile.TemporaryDirectory() as cache:
        _, compiling = start_up(cache)
        importing, loading = np.min([start_up(cache) for _ in range(3)], axis=0)
    print(f"import skrbm, after scikit-learn {importing:6.2f} s")
    print(f"first fit, compiling             {compiling:6.2f} s")
    print(f"first fit, from the cache        {loading:6.2f} s", flush=True)
    ratio = search_seconds(1) / search_seconds(2)
    print(f"GridSearchCV, n_jobs=2 against 1 {ratio:6.2f} times as fast")


if __name__ == "__main__":
    main()
