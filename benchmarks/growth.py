"""How time and memory grow with ten times the rows, or ten times the categories.

A ratio of 10 is linear. The table has three real columns, two of text and a tenth of
its cells missing. The peak is all that Python and NumPy allocate during the call.
"""

import tracemalloc

import numpy as np
import pandas as pd
from _common import timed

from skrbm import CategoricalRBM, MixedRBM

SETTINGS = {"algorithm": "pcd", "n_iter": 1, "n_gibbs_steps": 1, "batch_size": 100}


def calls(n_rows, n_categories):
    generator = np.random.default_rng(0)
    words = np.array([f"w{k}" for k in range(n_categories)], dtype=object)
    text = pd.DataFrame(
        {
            "many": generator.permutation(np.resize(words, n_rows)),
            "few": generator.choice(words[:5], n_rows),
        },
        dtype="category",
    )
    whole = text.assign(
        **dict(zip("xyz", generator.normal(size=(3, n_rows)), strict=True))
    )
    X = whole.mask(generator.random(whole.shape) < 0.1)
    rbm = MixedRBM(32, **SETTINGS).fit(X)
    discrete = CategoricalRBM(32, **SETTINGS).fit(text)
    return {
        "fit": lambda: MixedRBM(32, **SETTINGS).fit(X),
        "transform": lambda: rbm.transform(X),
        "impute": lambda: rbm.impute(X),
        "sample": lambda: rbm.sample(n_rows, n_steps=10),
        "pseudo_log_likelihood": lambda: discrete.pseudo_log_likelihood(text),
    }


def costs(*size):
    """The seconds and the peak bytes of each call."""
    found = {}
    for name, call in calls(*size).items():
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        found[name] = np.array([timed(call)[0], peak])
    return found


def main():
    costs(500, 50)  # Compiles, if it has to.
    usual, longer, wider = costs(5000, 300), costs(50_000, 300), costs(5000, 3000)
    print(f"{'':22}   5,000 rows     10× rows  10× categories")
    print(f"{'':22} seconds   MB  time memory   time memory")
    for name, own in usual.items():
        ratios = np.r_[longer[name] / own, wider[name] / own]
        figures = "".join(f"{x:7.1f}" for x in ratios)
        print(f"{name:22}{own[0]:7.2f}{own[1] / 2**20:6.0f}{figures}")


if __name__ == "__main__":
    main()
