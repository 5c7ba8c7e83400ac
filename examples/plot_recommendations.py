"""
Predicting the ratings of new users
===================================

Made-up users give stars by three tastes. The model is fitted to some of them, and then
serves others, better the more they have rated. With no ratings it gives item means.
These users rate items at random, so only the ratings are worth modelling.
"""

import matplotlib.pyplot as plt
import numpy as np

from skrbm import RBMRecommender

rng = np.random.default_rng(0)
tastes, traits = rng.normal(size=(1200, 3)), rng.normal(size=(3, 200))
stars = 3 + 0.5 * tastes @ traits + rng.normal(scale=0.4, size=200)
stars = (stars + rng.normal(scale=0.4, size=stars.shape)).round().clip(1, 5)
known, new = stars[:1000] * (rng.random((1000, 200)) < 0.15), stars[1000:]
recommender = RBMRecommender(feedback="explicit", random_state=0).fit(known)

counts, errors, liking = [0, 2, 5, 10, 20, 50], [], []
for count in counts:
    given = new * (rng.random(new.shape).argsort() < count)
    misses = (recommender.predict_ratings(given) - new)[given == 0]
    errors.append(np.sqrt(np.mean(misses**2)))
    liking.append(np.take_along_axis(new, recommender.recommend(given), axis=1).mean())

# %%

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
left.plot(counts, errors, "o-")
left.set(xlabel="Ratings given", title="Root mean square error")
right.plot(counts, liking, "o-")
right.set(xlabel="Ratings given", title="Stars of the ten recommended items")
plt.show()
