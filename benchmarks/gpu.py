"""Time `fit` on a GPU beside a plain PyTorch loop and the rbms package.

All three take the same number of PCD updates on binarised MNIST. skrbm's time is
that of the whole `fit`; the peers' is that of their bare loops.
"""

import statistics
from functools import partial

import torch
from _common import load_bits, on_device, parser, timed
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.training.pcd import fit_batch_pcd

from skrbm import BernoulliRBM

RATE = 0.05


def first_parameters(X, n_hidden):
    weights = 0.01 * torch.randn(X.shape[1], n_hidden, device=X.device)
    return weights, X.mean(0).logit(1e-4), X.new_zeros(n_hidden)


def batches(X, batch_size, n_epochs):
    for _ in range(n_epochs):
        for rows in torch.randperm(len(X), device=X.device).split(batch_size):
            yield X[rows]


def fit_skrbm(X, n_hidden, batch_size, k, n_epochs):
    return BernoulliRBM(
        n_hidden,
        learning_rate=RATE,
        batch_size=batch_size,
        n_gibbs_steps=k,
        n_iter=n_epochs,
        random_state=0,
    ).fit(X)


def fit_plain(X, n_hidden, batch_size, k, n_epochs):
    W, b, c = first_parameters(X, n_hidden)
    chains = X.new_zeros(batch_size, n_hidden)
    for data in batches(X, batch_size, n_epochs):
        positive = torch.sigmoid(data @ W + c)
        for _ in range(k):
            v = torch.bernoulli(torch.sigmoid(chains @ W.T + b))
            negative = torch.sigmoid(v @ W + c)
            chains = torch.bernoulli(negative)
        W.addmm_(data.T, positive, alpha=RATE / len(data))
        W.addmm_(v.T, negative, alpha=-RATE / len(v))
        b += RATE * (data.mean(0) - v.mean(0))
        c += RATE * (positive.mean(0) - negative.mean(0))
    return BernoulliRBM.from_parameters(W.T, b, c)


@torch.no_grad()
def fit_rbms(X, n_hidden, batch_size, k, n_epochs):
    model = BBRBM(*first_parameters(X, n_hidden))
    model.init_grad()
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE, maximize=True)
    chains, weights = model.init_chains(batch_size), X.new_ones(batch_size)
    for data in batches(X, batch_size, n_epochs):
        optimizer.zero_grad(set_to_none=False)
        chains, _ = fit_batch_pcd((data, weights), chains, model, k, beta=1.0)
        optimizer.step()
    return BernoulliRBM.from_parameters(model.weight_matrix.T, model.vbias, model.hbias)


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
    fits = {"skrbm": fit_skrbm, "plain": fit_plain, "rbms": fit_rbms}
    for setting in [(256, 10, 1, 1), (500, 100, 1, 10), (500, 100, 10, 3)]:
        print("hidden {}, batch {}, PCD-{}, {} epochs".format(*setting))
        seconds = {}
        for name, fit in fits.items():
            finished(fit, X[:1000], *setting)  # Loads the libraries' kernels.
            run = partial(timed, finished, fit, X, *setting)
            times, models = zip(*(run() for _ in range(args.repeats)), strict=True)
            seconds[name] = statistics.median(times)
            log_z = models[0].log_partition("ais", n_steps=500, n_chains=500)
            score = models[0].log_likelihood(X_test, log_partition=log_z).mean()
            ratio = seconds[name] / seconds["skrbm"]
            print(
                f"  {name:6}{seconds[name]:6.2f} s  {ratio:5.2f} x skrbm's time"
                f"  test log-likelihood {score:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
