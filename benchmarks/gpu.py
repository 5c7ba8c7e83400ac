"""Time `fit` on a GPU beside a plain PyTorch loop and the rbms package.

All three take the same number of PCD updates on binarised MNIST. skrbm's time is
that of the whole `fit`; the peers' is that of their bare loops.
"""

import statistics
from functools import partial

import torch
from _common import load_bits, on_device, parser, timed
from _peers import fit_rbms, fit_skrbm, fit_torch

from skrbm import BernoulliRBM


def finished(fit, *args):
    model = fit(*args)
    torch.cuda.synchronize()
    return model


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=3)
    args = arguments.parse_args()
    X, _, X_test = (on_device(part, "cuda") for part in load_bits(args.data, "mnist"))
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    fits = {"skrbm": fit_skrbm, "plain": fit_torch, "rbms": fit_rbms}
    for setting in [(256, 10, 1, 1), (500, 100, 10, 1), (500, 100, 3, 10)]:
        print("hidden {}, batch {}, {} epochs of PCD-{}".format(*setting))
        seconds = {}
        for name, fit in fits.items():
            finished(fit, X[:1000], *setting)  # Loads the libraries' kernels.
            run = partial(timed, finished, fit, X, *setting)
            times, models = zip(*(run() for _ in range(args.repeats)), strict=True)
            seconds[name] = statistics.median(times)
            model = models[0]
            if isinstance(model, tuple):
                model = BernoulliRBM.from_parameters(model[0].T, *model[1:])
            log_z = model.log_partition("ais", n_steps=500, n_chains=500)
            score = model.log_likelihood(X_test, log_partition=log_z).mean()
            ratio = seconds[name] / seconds["skrbm"]
            print(
                f"  {name:6}{seconds[name]:6.2f} s  {ratio:5.2f} x skrbm's time"
                f"  test log-likelihood {score:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
