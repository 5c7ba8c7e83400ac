"""PCD in each library, behind one signature: (X, n_hidden, batch_size, n_epochs).

skrbm and scikit-learn run their whole `fit`. The others run bare float32 loops, with
no validation and no monitoring, and return W, b and c. All but scikit-learn also take a
tensor on any device, and a number of Gibbs steps `k`.
"""

from importlib.util import find_spec

import numpy as np
from _common import timed
from sklearn import neural_network

from skrbm import BernoulliRBM

RATE = 0.1  # scikit-learn's default


def fit_skrbm(X, n_hidden, batch_size, n_epochs, k=1, seed=0):
    return BernoulliRBM(
        n_hidden,
        algorithm="pcd",
        n_gibbs_steps=k,
        learning_rate=RATE,
        batch_size=batch_size,
        n_iter=n_epochs,
        random_state=seed,
    ).fit(X)


def fit_sklearn(X, n_hidden, batch_size, n_epochs):
    return neural_network.BernoulliRBM(
        n_hidden,
        learning_rate=RATE,
        batch_size=batch_size,
        n_iter=n_epochs,
        random_state=0,
    ).fit(X)


def _torch_start(X, n_hidden, batch_size, n_epochs):
    """The first parameters, and shuffled batches."""
    import torch

    X = torch.asarray(X)
    weights = 0.01 * torch.randn(X.shape[1], n_hidden, device=X.device)
    batches = (
        X[rows]
        for _ in range(n_epochs)
        for rows in torch.randperm(len(X), device=X.device).split(batch_size)
    )
    return (weights, X.mean(0).logit(1e-4), X.new_zeros(n_hidden)), batches


def fit_torch(X, n_hidden, batch_size, n_epochs, k=1):
    import torch

    (W, b, c), batches = _torch_start(X, n_hidden, batch_size, n_epochs)
    chains = W.new_zeros(batch_size, n_hidden)
    for data in batches:
        positive = torch.sigmoid(data @ W + c)
        for _ in range(k):
            v = torch.bernoulli(torch.sigmoid(chains @ W.T + b))
            negative = torch.sigmoid(v @ W + c)
            chains = torch.bernoulli(negative)
        W.addmm_(data.T, positive, alpha=RATE / len(data))
        W.addmm_(v.T, negative, alpha=-RATE / len(v))
        b += RATE * (data.mean(0) - v.mean(0))
        c += RATE * (positive.mean(0) - negative.mean(0))
    return W, b, c


def fit_rbms(X, n_hidden, batch_size, n_epochs, k=1):
    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.training.pcd import fit_batch_pcd

    parameters, batches = _torch_start(X, n_hidden, batch_size, n_epochs)
    model = BBRBM(*parameters)
    model.init_grad()
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE, maximize=True)
    chains, weights = model.init_chains(batch_size), model.vbias.new_ones(batch_size)
    with torch.no_grad():
        for data in batches:
            optimizer.zero_grad(set_to_none=False)
            batch = data, weights[: len(data)]
            chains, _ = fit_batch_pcd(batch, chains, model, k, beta=1.0)
            optimizer.step()
    return model.weight_matrix, model.vbias, model.hbias


def bare_products(X, n_hidden, batch_size, n_epochs):
    """Only the dense products of an update: up, down, up, and both phases' gradient."""
    W, gradient = np.full((2, X.shape[1], n_hidden), 0.01, np.float32)
    v = np.ones((2 * batch_size, X.shape[1]), np.float32)
    h = np.ones((2 * batch_size, n_hidden), np.float32)
    up, down = np.empty_like(h[:batch_size]), np.empty_like(v[:batch_size])
    for _ in range(n_epochs * len(X) // batch_size):
        np.matmul(v[:batch_size], W, out=up)
        np.matmul(h[:batch_size], W.T, out=down)
        np.matmul(v[batch_size:], W, out=up)
        np.matmul(v.T, h, out=gradient)


def peers():
    """The peers that are installed, by name, each with the dtype that it is given."""
    found = {
        "sklearn64": (fit_sklearn, "float64"),
        "sklearn32": (fit_sklearn, "float32"),
    }
    for name, fit in [("torch", fit_torch), ("rbms", fit_rbms)]:
        if find_spec(name):
            found[name] = fit, "float32"
        else:
            print(f"{name} is not installed, and is left out.")
    return found


def seconds_per_update(fit, X, n_hidden, batch_size, budget):
    """Time ever longer fits until one lasts `budget` seconds, and divide its time.

    A fit's set-up counts, so it also has to be five times as long as the shortest.
    """
    fit(X[:batch_size], n_hidden, batch_size, 1)  # Loads or compiles what it needs.
    n_updates, most, goal = 1, len(X) // batch_size, None
    while True:
        n_batches, n_epochs = min(n_updates, most), max(round(n_updates / most), 1)
        rows = X[: n_batches * batch_size]
        seconds, _ = timed(fit, rows, n_hidden, batch_size, n_epochs)
        goal = goal or np.clip(5 * seconds, budget, 5 * budget)
        if seconds >= goal:
            return seconds / (n_batches * n_epochs)
        growth = np.clip(1.3 * goal / seconds, 2, 20)
        n_updates = int(n_batches * n_epochs * growth)
