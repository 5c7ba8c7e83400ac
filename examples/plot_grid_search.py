"""
A grid search without labels
============================

``score`` is the normalised log-likelihood, so a grid search can compare RBMs of
different sizes on rows that they have not seen.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from skrbm import BernoulliRBM
from skrbm.plot import HistoryDisplay

X = load_digits().data > 8

sizes, rates = [4, 8, 16], [0.01, 0.1, 1.0, 10.0]
search = GridSearchCV(
    BernoulliRBM(n_iter=30, n_gibbs_steps=3, random_state=0),
    {"n_components": sizes, "learning_rate": rates},
    cv=ShuffleSplit(2, test_size=0.25, random_state=0),
).fit(X)
print(f"Best: {search.best_params_}, with {search.best_score_:.2f} nats a row")

# %%
# Layers this small have an exact log Z. For larger ones it is estimated, and a
# difference between two models counts only if it exceeds the error bars of
# ``log_partition``.

best = search.best_estimator_
for method in ("exact", "ais"):
    result = best.log_partition(method)
    print(f"log Z by {method}: {result.value:.3f} ± {result.stderr:.3f}")

# %%
# On the right is the learning curve that every fit keeps in ``history_``.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
scores = search.cv_results_["mean_test_score"].reshape(len(rates), len(sizes))
left.semilogx(rates, scores, marker="o", label=[f"{n} hidden units" for n in sizes])
left.set(xlabel="learning rate", ylabel="held-out log-likelihood")
left.legend(loc="lower right")
HistoryDisplay.from_estimator(best, name="best model", ax=right)
plt.show()
