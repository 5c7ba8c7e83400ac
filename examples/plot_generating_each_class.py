"""
Generating each class
=====================

An :class:`~skrbm.RBMClassifier` models the pixels and the label together. Given the
pixels it classifies, and given a label it draws that digit.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skrbm import RBMClassifier
from skrbm.plot import SamplesDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(
    X > 7, y, stratify=y, random_state=0
)

model = RBMClassifier(100, objective="generative", random_state=0)
model.fit(X_train, y_train)
print(f"Test accuracy: {model.score(X_test, y_test):.3f}")

# %%
# Each line is drawn with the label clamped to one class. Real digits are beside them.

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 4.5), layout="constrained", gridspec_kw={"wspace": 0.08}
)
SamplesDisplay.from_estimator(model, n_samples=100, random_state=0, ax=left)
shown = [i for digit in range(10) for i in (y_test == digit).nonzero()[0][:10]]
SamplesDisplay(X_test[shown], labels=y_test[shown]).plot(right)
left.set_title("Drawn by the model")
right.set_title("Test digits")
plt.show()
