"""
Reading an Ising model's couplings from its samples
===================================================

Ten spins lie on a ring, and each is coupled to the next. Their correlations reach much
further. An RBM has no weight between two spins, but its effective couplings find the
ring, as do those of a fitted Ising model.
"""

import matplotlib.pyplot as plt
import numpy as np

from skrbm import BernoulliRBM, BoltzmannMachine
from skrbm.diagnostics import effective_couplings

ring = 0.6 * np.roll(np.eye(10), 1, axis=1)
ring += ring.T
truth = BoltzmannMachine.from_parameters(ring, 0, spins=True)
spins = truth.sample(8000, random_state=0)

pictures = {"Correlations": np.corrcoef(spins.T) - np.eye(10)}
for model in (BernoulliRBM(32, random_state=0), BoltzmannMachine(0, random_state=0)):
    name = type(model).__name__
    pictures[name] = effective_couplings(model.fit(spins))
    print(f"{name}: the largest error is {np.abs(pictures[name] - ring).max():.2f}")

# %%

figure, axes = plt.subplots(1, 3, figsize=(8, 3), layout="constrained")
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture, cmap="RdBu_r", vmin=-0.7, vmax=0.7)
    ax.set_title(title)
plt.show()
