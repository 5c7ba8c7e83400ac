"""
The density of real-valued data
===============================

A :class:`~skrbm.GaussianRBM` is a mixture with one Gaussian for every state of its
hidden layer. It takes columns in any units, and its densities and samples are in those
units too.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split

from skrbm import GaussianRBM

sizes, centers = [900, 500, 400, 200], [[0, 0], [5, 1], [2, 5], [8, 7]]
X = make_blobs(sizes, centers=centers, cluster_std=0.8, random_state=0)[0]
X = X * [1000, 0.1] + [20_000, 0]
X_train, X_test = train_test_split(X, test_size=1000, random_state=0)

# Eight hidden units have few enough states for the gradient to be summed exactly.
# Tight clusters need large weights, so nothing holds those back.
rbm = GaussianRBM(
    8,
    algorithm="exact",
    learning_rate=0.1,
    batch_size=100,
    n_iter=200,
    weight_decay=0,
    random_state=0,
).fit(X_train)
print(f"GaussianRBM: {rbm.score(X_test):.2f} nats a test row")
for n in (1, 4):
    mixture = GaussianMixture(n, random_state=0).fit(X_train)
    print(f"GaussianMixture({n}): {mixture.score(X_test):.2f}")

# %%
# The likelihood is normalised, so the density adds up to 1 over a grid.

x0, x1 = np.linspace(16_000, 32_000, 150), np.linspace(-0.4, 1.1, 150)
grid = np.stack(np.meshgrid(x0, x1), axis=-1)
density = np.exp(rbm.log_likelihood(grid.reshape(-1, 2))).reshape(grid.shape[:2])
print(f"Total probability: {np.trapezoid(np.trapezoid(density, x0), x1):.3f}")

figure, axes = plt.subplots(
    1, 3, figsize=(10, 3.2), sharex=True, sharey=True, layout="constrained"
)
axes[0].scatter(*X_test.T, s=4)
axes[1].contourf(x0, x1, density, levels=12, cmap="Blues")
axes[2].scatter(*rbm.sample(1000, random_state=0).T, s=4)
for ax, title in zip(axes, ["Test rows", "Density", "Samples"], strict=True):
    ax.set(title=title, xticks=[20_000, 25_000, 30_000])
plt.show()
