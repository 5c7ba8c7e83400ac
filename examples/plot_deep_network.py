"""
A deep belief network
=====================

A :class:`~skrbm.DeepBeliefNetwork` fits each RBM to the features of the one below.
:class:`~skrbm.DBNClassifier` puts the label in the top RBM, and then tunes every layer.
On so few small digits, that is about as accurate as a linear model.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skrbm import DBNClassifier, DeepBeliefNetwork
from skrbm.plot import FiltersDisplay, SamplesDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(
    X / 16, y, stratify=y, random_state=0
)

for model in (LogisticRegression(), DBNClassifier((100, 64), random_state=0)):
    accuracy = model.fit(X_train, y_train).score(X_test, y_test)
    print(f"{type(model).__name__}: test accuracy {accuracy:.3f}")

# %%
# Without labels, the network is a transformer and a sampler. A unit of the second layer
# is shown as the weighted sum of the filters below it. Samples are bits; a pass up to
# the first hidden layer and back turns them into shades of grey.

network = DeepBeliefNetwork((100, 36), random_state=0).fit(X_train)
first = network.layers_[0]
shaded = first.inverse_transform(first.transform(network.sample(36, random_state=0)))

figure, axes = plt.subplots(
    1, 3, figsize=(10, 3.5), layout="constrained", gridspec_kw={"wspace": 0.1}
)
FiltersDisplay.from_estimator(network, n_filters=36, layer=0, ax=axes[0])
FiltersDisplay.from_estimator(network, n_filters=36, layer=1, ax=axes[1])
SamplesDisplay(shaded).plot(ax=axes[2])
for ax, title in zip(axes, ["First layer", "Second layer", "Samples"], strict=True):
    ax.set_title(title)
plt.show()
