"""
Contacts and motifs in a family of sequences
============================================

Sites that touch in a folded molecule change together. Here a made-up RNA hairpin has
three base pairs, and half of its sequences carry a motif in the loop. A hidden unit
learns the motif, along with other things, and the couplings find the pairs.
"""

import matplotlib.pyplot as plt
import numpy as np

from skrbm import CategoricalRBM
from skrbm.diagnostics import contact_scores, sequence_weights
from skrbm.plot import LogoDisplay

rng = np.random.default_rng(0)
codes = rng.integers(4, size=(2000, 16))
pairs = [(0, 15), (1, 14), (2, 13)]
for i, j in pairs:
    codes[:, j] = np.where(rng.random(2000) < 0.8, 3 - codes[:, i], codes[:, j])
has_motif = (rng.random((2000, 1)) < 0.5) & (rng.random((2000, 4)) < 0.8)
codes[:, 6:10] = np.where(has_motif, [2, 0, 0, 0], codes[:, 6:10])
X = np.array(list("ACGU"))[codes]

rbm = CategoricalRBM(24, random_state=0).fit(X, sample_weight=sequence_weights(X))
scores = contact_scores(rbm)
print("The partners of sites 0, 1 and 2:", scores[:3].argmax(axis=1))

# %%

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 3), width_ratios=[2, 1], layout="constrained"
)
follows = np.corrcoef(has_motif.any(axis=1), rbm.transform(X).T)[0, 1:]
LogoDisplay.from_estimator(rbm, unit=np.abs(follows).argmax(), ax=left)
right.imshow(scores, cmap="Greys")
left.set_title("The unit that follows the motif")
right.set_title("Contact scores")
plt.show()
