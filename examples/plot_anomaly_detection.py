"""
Finding anomalies
=================

A row that a model finds unlikely is an anomaly. Here an RBM learns the digits from 0 to
7, and is then shown 8s and 9s among them.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skrbm import BernoulliRBM
from skrbm.plot import SamplesDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X > 7, y, random_state=0)
X_train, X_valid = train_test_split(X_train[y_train < 8], random_state=0)
is_new = y_test >= 8

rbm = BernoulliRBM(64, random_state=0).fit(X_train)
scores = rbm.log_likelihood(X_test)
forest = IsolationForest(random_state=0).fit(X_train)
print(f"RBM: AUC {roc_auc_score(is_new, -scores):.2f}")
print(
    f"IsolationForest: AUC {roc_auc_score(is_new, -forest.score_samples(X_test)):.2f}"
)

# %%
# Set the threshold on normal rows that the model has not seen, since it scores its own
# training rows higher. This one flags a tenth of them. With so few rows, the share of
# false alarms on others is only roughly that.

threshold = np.quantile(rbm.log_likelihood(X_valid), 0.1)
flagged = scores < threshold
print(f"Flagged: {flagged[is_new].mean():.0%} of the 8s and 9s, ", end="")
print(f"and {flagged[~is_new].mean():.0%} of the others")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
bins = np.histogram_bin_edges(scores, 30)
left.hist(scores[~is_new], bins, alpha=0.6, label="0 to 7")
left.hist(scores[is_new], bins, alpha=0.6, label="8 and 9")
left.axvline(threshold, color="black", linestyle=":", label="threshold")
left.set(xlabel="log-likelihood", ylabel="test rows")
left.legend()
SamplesDisplay(X_test[np.argsort(scores)[:25]]).plot(right)
right.set_title("The least likely rows")
plt.show()
