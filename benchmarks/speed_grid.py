"""Time `fit` beside its peers over hidden sizes, batch sizes and densities.

Rows are 784 random bits in float32 (float64 for "sklearn64"). Each cell is the fastest
peer's time for one PCD-1 update over skrbm's, so above 1 skrbm is the fastest.
"""

import argparse

import numpy as np
from _peers import fit_skrbm, peers, seconds_per_update

DENSITIES = (0.01, 0.13, 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hidden", type=int, nargs="+", default=[16, 256, 4096])
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 10, 100, 1000])
    parser.add_argument(
        "--seconds", type=float, default=0.3, help="the least time for one measurement"
    )
    args = parser.parse_args()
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


if __name__ == "__main__":
    main()
