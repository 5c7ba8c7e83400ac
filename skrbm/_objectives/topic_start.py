"""First weights under which each hidden unit of a replicated softmax is one topic.

From small random weights, each unit learns a contrast between many themes and is on
half the time, so its words cannot be read. Nonnegative factors (Lee and Seung, 1999)
each hold one theme, and training keeps a unit near the theme that it starts with.
"""

import numpy as np
from scipy import sparse

from skrbm._models.replicated import ReplicatedSoftmax, lengths

#: The most documents that are factorised.
N_DOCUMENTS = 4096
#: The rounds of that factorisation.
N_ROUNDS = 40
#: The words that a topic adds when it is on, over those that a document has anyway.
#: With more, topics are read more easily and predict words less well.
TOPIC_SHARE = 0.3
#: The topics that a document has on at first, if that is no more than half of them.
N_ACTIVE = 3


def start_topics(model: ReplicatedSoftmax, x: sparse.csr_array, seed: int) -> None:
    """Add the themes of the documents `x` to a `model` that has small weights."""
    # Imported here, since they would add much to the time of importing skrbm.
    from sklearn.decomposition import non_negative_factorization
    from sklearn.feature_extraction.text import TfidfTransformer

    (visible, hidden), weights = model.layers, model.parameters()["weights"]
    x, words = x[lengths(x)[:, 0] > 0].astype(float), np.unique(x.indices)
    if (n_topics := min(hidden.size, x.shape[0], len(words))) < 2:
        return
    tfidf = TfidfTransformer().fit_transform(x[:, words])
    topics = non_negative_factorization(
        tfidf, n_components=n_topics, max_iter=N_ROUNDS, tol=0, random_state=seed
    )[1].T
    topics /= topics.sum(axis=0) + 1e-300
    # A handful of documents, as in the first chunk of a stream, shows no theme.
    share = TOPIC_SHARE * x.shape[0] / (x.shape[0] + n_topics)
    added = np.log1p(share * topics / visible.means[words, None])
    activity, own = min(N_ACTIVE / hidden.size, 0.5), slice(n_topics)
    weights[words, own] += added
    visible.bias[words] -= activity * added.sum(axis=1)
    fields = x[:, words] @ added / lengths(x)
    hidden.bias[own] -= np.quantile(fields, 1 - activity, axis=0)
    hidden.means[own] = activity
