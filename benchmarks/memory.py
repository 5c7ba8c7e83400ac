"""Measure the memory and the time of one epoch as the data grow.

The peak is all that Python and NumPy allocate during `fit`, the model included and the
input not.
"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from _common import load_bits, parser, timed
from _peers import fit_skrbm
from scipy import sparse

MEGABYTE = 2**20


def report(name, X, n_hidden=256, batch_size=10):
    fit_skrbm(X[:100], 128, batch_size, 1)  # Compiles, if it has to.
    tracemalloc.start()
    seconds, _ = timed(fit_skrbm, X, n_hidden, batch_size, 1)
    peak = tracemalloc.get_traced_memory()[1] / MEGABYTE
    tracemalloc.stop()
    dense, weights = (4 * X.shape[1] * n / MEGABYTE for n in (X.shape[0], n_hidden))
    shape = "{:,} x {:,}".format(*X.shape)
    print(
        f"{name:15}{shape:>16}{dense:9.0f}{weights:9.1f}{peak:7.1f}{seconds:9.2f}",
        flush=True,
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--share", type=float, default=1.0, help="the share of each input's rows to use"
    )
    args = arguments.parse_args()
    bits = load_bits(args.data, "mnist")[0]
    bits = bits[: round(args.share * len(bits))]
    print("Megabytes of a dense float32 copy, of the weights and at the peak")
    print(
        f"{'input':15}{'shape':>16}{'copy':>9}{'weights':>9}{'peak':>7}{'seconds':>9}"
    )
    report("float64", bits.astype(np.float64))

    # Each block of rows is shifted sideways, since equal rows would be merged.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        np.save(path, np.concat([np.roll(bits, shift, axis=1) for shift in range(10)]))
        mapped = np.load(path, mmap_mode="r")
        report("uint8 memmap", mapped[: len(bits)])
        report("uint8 memmap", mapped)
        del mapped

    shape, generator = (round(args.share * 20_000), 50_000), np.random.default_rng(0)
    wide = sparse.random_array(shape, density=0.001, random_state=generator).tocsr()
    wide.data[:] = 1
    report("CSR, 0.1% ones", wide, batch_size=20)


if __name__ == "__main__":
    main()
