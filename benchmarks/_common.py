"""Command lines, data sets and timing for the benchmarks."""

import argparse
import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import sklearn

from skrbm._arrays import to_numpy as to_numpy


def parser(description, device=False):
    """A parser whose first argument is the folder of data sets."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    if device:
        parser.add_argument(
            "--device",
            choices=["numpy", "torch", "cuda"],
            default="numpy",
            help="where to train; PyTorch needs SCIPY_ARRAY_API=1 in the environment",
        )
    return parser


def process(package):
    """One that imports skrbm from the folder `package`, unless that is None."""
    paths, context = sys.path.copy(), multiprocessing.get_context("spawn")
    sys.path[:0] = [package] if package else []
    pool = ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",))
    pool.submit(int).result()  # It starts now, and takes this path.
    sys.path[:] = paths
    return pool


def on_device(X, device):
    """`X` as the array that `--device` asks for, with array API dispatch to match."""
    if device == "numpy":
        return X
    import torch

    sklearn.set_config(array_api_dispatch=True)
    place = "cuda" if device == "cuda" else "cpu"
    return torch.asarray(X, dtype=torch.float32, device=place)


def load_mnist(folder):
    """X_train, y_train, X_test and y_test, with float32 pixels in [0, 1]."""
    data = np.load(folder / "mnist.npz")
    X_train, X_test = (data[f"X_{p}"] / np.float32(255) for p in ("train", "test"))
    return X_train, data["y_train"], X_test, data["y_test"]


def load_bits(folder, name):
    """The training, validation and test rows of a binary data set, as uint8.

    MNIST's pixels are drawn once as bits, and its last 10,000 training rows validate.
    """
    if name != "mnist":
        data = np.load(folder / f"{name}.npz")
        return data["X_train"], data["X_valid"], data["X_test"]
    generator = np.random.default_rng(0)
    train, test = (
        (generator.random(X.shape, dtype=np.float32) < X).astype(np.uint8)
        for X in load_mnist(folder)[::2]
    )
    return train[:50_000], train[50_000:], test


def timed(function, *args, **kwargs):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def cpu_timed(function, *args, **kwargs):
    """The same, in seconds of the processor."""
    start = time.process_time()
    result = function(*args, **kwargs)
    return time.process_time() - start, result


def parts_parser(description, *parts):
    """`parser`, followed by the names of any of these functions; by default, all."""
    arguments, by_name = parser(description), {f.__name__: f for f in parts}

    def named(name):
        if name not in by_name:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(by_name)}")
        return by_name[name]

    listing = " ".join(f"{name}: {f.__doc__}" for name, f in by_name.items())
    arguments.add_argument(
        "parts", nargs="*", type=named, default=parts, help=listing.replace("%", "%%")
    )
    return arguments
