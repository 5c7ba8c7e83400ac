"""
The shares of far-apart clusters
================================

Gibbs chains do not cross between clusters that are far apart, so plain PCD cannot see
how much probability its model gives to each. The default ends a fit by weighing them
with annealed chains, and moving the biases until they have the data's shares.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from skrbm import BernoulliRBM
from skrbm.algorithms import PersistentContrastiveDivergence

digits = load_digits()
counts = {0: 170, 4: 100, 7: 50}
rows = np.concat([np.flatnonzero(digits.target == k)[:n] for k, n in counts.items()])
# Twice as large, which puts the digits further apart.
X = np.kron(digits.images[rows] > 8, np.ones((1, 2, 2))).reshape(len(rows), -1)
plane, reader = PCA(2).fit(X), LogisticRegression().fit(X, digits.target[rows])

algorithms = {
    "Plain PCD": PersistentContrastiveDivergence(rebalance=False),
    "The default": "auto",
}
panels = {"Data": X}
for name, algorithm in algorithms.items():
    rbm = BernoulliRBM(64, algorithm=algorithm, random_state=0).fit(X)
    panels[name] = rbm.sample(600, n_steps=300)

# %%
# Each dot is an image, placed by the data's first two principal components.

figure, axes = plt.subplots(
    1, 3, figsize=(9, 3.3), sharex=True, sharey=True, layout="constrained"
)
for ax, (name, images) in zip(axes, panels.items(), strict=True):
    places, read = plane.transform(images), reader.predict(images)
    for k in counts:
        ax.scatter(*places[read == k].T, s=8, label=f"{k}: {np.mean(read == k):.0%}")
    ax.set(title=name, xticks=[], yticks=[])
    ax.legend(frameon=False)
    print(name, {k: round(float(np.mean(read == k)), 2) for k in counts})
plt.show()
