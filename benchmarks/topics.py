"""MultinomialRBM beside scikit-learn's LDA on 20 Newsgroups, both with 50 topics.

python benchmarks/topics.py DATA
"""

import numpy as np
from _common import parser, timed
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skrbm import MultinomialRBM


def load(folder, part):
    data = np.load(folder / "20news_w1000.npz")
    arrays = tuple(data[f"{part}_{name}"] for name in ("data", "indices", "indptr"))
    return sparse.csr_array(arrays, data[f"{part}_shape"], float), data[f"y_{part}"]


def perplexity(model, X):
    """Of half of each document's words, given the other half."""
    given = X.copy()
    given.data = 1.0 * np.random.default_rng(0).binomial(X.data.astype(int), 0.5)
    topics, wanted = model.transform(given), X - given
    if isinstance(model, MultinomialRBM):
        p = model.inverse_transform(topics)
    else:
        p = topics @ (model.components_ / model.components_.sum(axis=1, keepdims=True))
    return np.exp(-(wanted * np.log(p)).sum() / wanted.sum())


def accuracy(model, train, test):
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    classifier.fit(model.transform(train[0]), train[1])
    return classifier.score(model.transform(test[0]), test[1])


def main():
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("--seeds", type=int, default=3)
    args = arguments.parse_args()
    train, test = load(args.data, "train"), load(args.data, "test")
    MultinomialRBM(n_iter=1).fit(train[0])  # Compiled code is loaded before the clock.
    models = [MultinomialRBM(50, random_state=seed) for seed in range(args.seeds)]
    print(f"{'':26} perplexity accuracy seconds")
    for model in [*models, LatentDirichletAllocation(50, random_state=0)]:
        seconds, _ = timed(model.fit, train[0])
        print(
            f"{type(model).__name__:26} {perplexity(model, test[0]):10.1f} "
            f"{accuracy(model, train, test):8.3f} {seconds:7.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
