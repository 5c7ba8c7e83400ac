"""
CD, PCD and parallel tempering
==============================

The three algorithms differ in how they estimate the model's side of the gradient. On
3 by 3 bars and stripes everything can be summed exactly, so their errors can be seen.
"""

import matplotlib.pyplot as plt
import numpy as np

from skrbm import BernoulliRBM
from skrbm.diagnostics import cd_bias, cd_bias_bound, kl_divergence

lines = np.arange(8)[:, None] >> np.arange(3) & 1
patterns = np.concat([np.repeat(lines, 3, axis=1), np.tile(lines, 3)])
X = np.tile(patterns, (200, 1))

# %%
# Each pass of ``partial_fit`` is 100 updates, at a constant rate, with one Gibbs step.
# As the weights grow, PCD's chains stop mixing. Tempering keeps them moving.

figure, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
for algorithm in ("cd", "pcd", "pt", "exact"):
    rbm = BernoulliRBM(
        6,
        algorithm=algorithm,
        n_gibbs_steps=1,
        learning_rate=0.3,
        batch_size=32,
        weight_decay=0,
        schedule="constant",
        random_state=0,
    )
    divergences = [kl_divergence(rbm.partial_fit(X), patterns) for _ in range(15)]
    ax.plot(100 * np.arange(1, 16), divergences, label=algorithm)
    print(f"{algorithm}: KL divergence {np.mean(divergences[-5:]):.2f} nats at the end")
ax.set(xlabel="updates", ylabel="KL(data ‖ model), nats", ylim=0)
ax.legend()
plt.show()

# %%
# The bias of CD-k falls with k, and more slowly the larger the weights. The bound
# always holds, but it falls only where the weights are very small.

figure, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
data, steps = patterns[:8, 1:5], np.arange(1, 7)
weights = np.random.default_rng(0).normal(size=(3, 4))
for scale, color in ((0.03, "C0"), (0.3, "C1"), (3.0, "C2")):
    rbm = BernoulliRBM.from_parameters(scale * weights, np.zeros(4), np.zeros(3))
    bias = [cd_bias(rbm, data, k) for k in steps]
    bound = [cd_bias_bound(rbm, data, k) for k in steps]
    ax.semilogy(steps, bias, color=color, marker="o", label=f"weights near ±{scale}")
    ax.semilogy(steps, bound, color=color, linestyle="--")
ax.set(xlabel="k", ylabel="bias (solid) and bound (dashed)", ylim=(1e-12, 3))
figure.legend(loc="outside upper center", ncols=3, frameon=False)
plt.show()
