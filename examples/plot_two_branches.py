"""
Regression where the mean is no answer
======================================

For each x the target lies on one of two branches. Its mean lies between them, where
there is no data. The regressor's draws fall on the branches, and its interval spans
both.
"""

import matplotlib.pyplot as plt
import numpy as np

from skrbm import RBMRegressor

rng = np.random.default_rng(0)
x = np.sort(rng.uniform(size=1500))
y = np.where(rng.random(1500) < 0.6, 2 * x, -x) + 0.1 * rng.normal(size=1500)
model = RBMRegressor(random_state=0).fit(X := x[:, None], y)
low, high = model.predict_quantiles(X, [0.05, 0.95]).T
print(f"The 90% interval covers {np.mean((low < y) & (y < high)):.0%} of the rows")

# %%

figure, (left, right) = plt.subplots(
    1, 2, figsize=(8, 3.2), sharey=True, layout="constrained"
)
left.fill_between(x, low, high, alpha=0.2, label="90% interval")
left.scatter(x, y, s=2, c="k", label="Data")
left.plot(x, model.predict(X), label="Mean")
left.legend()
right.scatter(x, model.sample(X, random_state=0), s=2)
right.set_title("Draws")
plt.show()
