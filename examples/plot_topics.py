"""
Topics in word counts
=====================

Each made-up document is about one or two of four themes. Each hidden unit learns one,
and together the units tell what a document is about from a few words.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from skrbm import MultinomialRBM

themes = [
    ["rain", "wind", "cloud", "storm", "frost"],
    ["goal", "team", "match", "coach", "league"],
    ["flour", "oven", "sugar", "dough", "yeast"],
    ["orbit", "star", "comet", "moon", "rocket"],
]
words, rng = np.ravel(themes), np.random.default_rng(0)
texts = [
    " ".join(rng.choice(rng.choice(themes, 2).ravel(), rng.integers(5, 40)))
    for _ in range(1000)
]
vectorizer = CountVectorizer(vocabulary=words)
counts = vectorizer.transform(texts)
rbm = MultinomialRBM(4, random_state=0).fit(counts[:800])
print(f"Perplexity of new documents: {rbm.perplexity(counts[800:]):.1f}, of at most 20")
names = [" ".join(own) for own in rbm.top_words(words, n_words=3)]
print("The topics:", *names, sep="\n  ")
print("A drawn document:", *np.repeat(words, rbm.sample(n_words=8).toarray()[0]))

# %%

cues = ["rain frost", "oven sugar yeast", "goal moon team star"]
chances = rbm.inverse_transform(rbm.transform(vectorizer.transform(cues)))
figure, (top, bottom) = plt.subplots(
    2, figsize=(8, 4.5), sharex=True, height_ratios=[2, 1], layout="constrained"
)
top.imshow(rbm.components_, cmap="RdBu_r", aspect="auto")
top.set(title="Weights", yticks=range(4), yticklabels=names)
bottom.imshow(chances, cmap="Greys", aspect="auto")
bottom.set(title="The next word, given a few", yticks=range(3), yticklabels=cues)
bottom.set_xticks(range(len(words)), words, rotation=90)
plt.show()
