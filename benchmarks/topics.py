"""MultinomialRBM beside LDA and NMF on 20 Newsgroups.

python benchmarks/topics.py DATA [counts] [weights]
"""

import numpy as np
from _common import parser, timed
from scipy import sparse
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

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


def coherence(model, X):
    """The NPMI in X of the pairs of the top ten words, and the distinct words."""
    if isinstance(model, MultinomialRBM):
        top = model.top_words()
    else:
        top = np.argsort(-model.components_)[:, :10]
    both = ((X > 0).T.astype(float) @ (X > 0)).toarray() / X.shape[0] + 1e-12
    npmi = np.log(both / np.outer(both.diagonal(), both.diagonal())) / -np.log(both)
    first, second = np.triu_indices(10, 1)
    return npmi[top[:, first], top[:, second]].mean(), len(np.unique(top))


def counts(train, test, n_seeds):
    MultinomialRBM(n_iter=1).fit(train[0])  # Compiled code is loaded before the clock.
    models = []
    for n in (50, 20):
        models += [MultinomialRBM(n, random_state=seed) for seed in range(n_seeds)]
        models.append(LatentDirichletAllocation(n, random_state=0))
    print(f"{'':26} topics   NPMI words perplexity accuracy seconds")
    for model in models:
        seconds, _ = timed(model.fit, train[0])
        npmi, n_words = coherence(model, train[0])
        print(
            f"{type(model).__name__:26} {model.n_components:6} {npmi:6.3f} {n_words:5} "
            f"{perplexity(model, test[0]):10.1f} "
            f"{accuracy(model, train, test):8.3f} {seconds:7.1f}",
            flush=True,
        )


def weights(train, test, n_seeds):
    forms = {
        "tf-idf": TfidfTransformer(),
        "shares": Normalizer("l1"),
        "counts / 1000": FunctionTransformer(lambda X: X / 1000),
    }
    models = [MultinomialRBM(50, random_state=seed) for seed in range(n_seeds)]
    for name, form in forms.items():
        for model in [*models, NMF(50, random_state=0)]:
            found = accuracy(make_pipeline(form, model).fit(train[0]), train, test)
            print(f"{name:14} {type(model).__name__:15} {found:.3f}", flush=True)


def main():
    parts = {f.__name__: f for f in (counts, weights)}
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("parts", nargs="*", default=list(parts))
    arguments.add_argument("--seeds", type=int, default=3)
    args = arguments.parse_args()
    train, test = load(args.data, "train"), load(args.data, "test")
    for part in args.parts:
        parts[part](train, test, args.seeds)


if __name__ == "__main__":
    main()
