"""
Generating a sequence from its last frames
==========================================

A ball two cells wide bounces between two walls, and now and then turns round. Given the
last two frames, a conditional RBM draws the next. Its hidden units keep the ball in one
piece where it could go either way.
"""

import matplotlib.pyplot as plt
import numpy as np

from skrbm import ConditionalRBM

rng, width = np.random.default_rng(0), 10
frames, place, speed = np.zeros((3000, width), dtype=int), 0, 1
for frame in frames:
    frame[place : place + 2] = 1
    if rng.random() < 0.1:
        speed = -speed
    if not 0 <= place + speed <= width - 2:
        speed = -speed
    place += speed

X, Y = np.hstack([frames[:-2], frames[1:-1]]), frames[2:]
model = ConditionalRBM(32, n_iter=30, random_state=0).fit(X, Y)
drawn = list(frames[:2])
for _ in range(78):
    drawn.append(model.sample([np.concatenate(drawn[-2:])])[0])
print(f"{np.mean(np.sum(drawn, axis=1) == 2):.0%} of the drawn frames have two cells")

# %%

figure, axes = plt.subplots(2, figsize=(8, 3), layout="constrained")
for ax, rows, title in zip(axes, [frames[:80], drawn], ["Data", "Drawn"], strict=True):
    ax.imshow(np.transpose(rows), cmap="Greys")
    ax.set(title=title, xticks=[], yticks=[])
plt.show()
