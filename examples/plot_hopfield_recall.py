"""
Recalling patterns
==================

With no hidden units, a :class:`~skrbm.BoltzmannMachine` is a stochastic Hopfield
network. Training makes each pattern a valley of the energy, and ``recall`` walks
downhill from a damaged copy.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from skrbm import BoltzmannMachine
from skrbm.plot import SamplesDisplay

rng = np.random.default_rng(0)
patterns = load_digits().data[:10] > 7


def damaged(rows, share):
    """The rows, with about this share of their bits flipped."""
    return rows ^ (rng.random(rows.shape) < share)


# Slightly damaged copies widen the valleys.
copies = np.tile(patterns, (100, 1))
machine = BoltzmannMachine(0, random_state=0).fit(damaged(copies, 0.03))

for share in (0.05, 0.1, 0.2):
    exact = (machine.recall(damaged(copies, share)) == copies).all(axis=1)
    print(f"With {share:.0%} of the bits flipped, {exact.mean():.0%} come back exactly")

# %%

cues = damaged(patterns, 0.1)
lines = {"stored": patterns, "damaged": cues, "recalled": machine.recall(cues)}
figure, ax = plt.subplots(figsize=(8, 2.5), layout="constrained")
labels = np.repeat(list(lines), len(patterns))
SamplesDisplay(np.concat(list(lines.values())), labels=labels).plot(ax)
plt.show()
