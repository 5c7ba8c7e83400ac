"""
Features in a pipeline
======================

A :class:`~skrbm.BernoulliRBM` learns features of handwritten digits without their
labels, and a logistic regression classifies them. A small search chooses the number of
hidden units. The same RBM is also a density: it scores rows, and draws new ones.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from skrbm import BernoulliRBM
from skrbm.plot import FiltersDisplay, SamplesDisplay

X, y = load_digits(return_X_y=True)
X = X / 16  # Each pixel is now the probability that it is on.
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

pipeline = Pipeline(
    [
        ("rbm", BernoulliRBM(random_state=0)),
        ("logistic", LogisticRegression(C=10, max_iter=1000)),
    ]
)
search = GridSearchCV(pipeline, {"rbm__n_components": [16, 64]}, cv=2)
search.fit(X_train, y_train)
print(f"Best parameters: {search.best_params_}")
print(f"Test accuracy: {search.score(X_test, y_test):.3f}")

# %%
# ``score`` is the mean log-likelihood. It is a true log-probability for bits, so the
# test pixels are rounded. Fair coins would score 64 log ½ = −44.4.

rbm = search.best_estimator_["rbm"]
print(f"Test log-likelihood: {rbm.score(X_test.round()):.1f} nats a digit")

# %%
# A filter shows which pixels turn a hidden unit on (red) and off (blue). Samples are
# bits; a pass up to the hidden layer and back turns them into shades of grey.

samples = rbm.sample(64, random_state=0)
shaded = rbm.inverse_transform(rbm.transform(samples))

figure, (left, right) = plt.subplots(
    1, 2, figsize=(8, 4.1), layout="constrained", gridspec_kw={"wspace": 0.08}
)
FiltersDisplay.from_estimator(rbm, ax=left)
SamplesDisplay(shaded).plot(ax=right)
left.set_title("Filters")
right.set_title("Samples")
figure.savefig("filters_and_samples.png")
