"""Other ways to draw synthetic rows, behind one signature: (train, n_rows, seed)."""

import numpy as np
import pandas as pd
from _tables import as_codes, labels_of
from scipy import stats
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def copula(train, n_rows, seed):
    """Normal scores with the data's correlations, through its own quantiles."""
    generator = np.random.default_rng(seed)
    codes = as_codes(train, train).fillna(-np.inf)
    order = np.lexsort([generator.random(codes.shape), codes.to_numpy()], axis=0)
    scores = stats.norm.ppf((np.argsort(order, axis=0) + 0.5) / len(train))
    z = generator.multivariate_normal(0 * scores[0], np.corrcoef(scores.T), n_rows)
    picks = (stats.norm.cdf(z) * len(train)).astype(int).clip(max=len(train) - 1)
    rows = np.take_along_axis(order, picks, axis=0)
    return pd.DataFrame({c: train[c].array[rows[:, j]] for j, c in enumerate(train)})


def forest(train, n_rows, seed):
    """Adversarial random forests, which take no missing cells, rounded as the data."""
    from arfpy import arf

    np.in1d = np.isin  # noqa: NPY201  (arfpy calls it, and NumPy has dropped it)
    labels = labels_of(train)
    numbers = train.drop(columns=labels)
    codes = as_codes(train, train).fillna(dict.fromkeys(labels, -1))
    codes = codes.fillna(numbers.median()).astype(dict.fromkeys(labels, "category"))
    # It looks columns up by position, which pandas allows only if that is their name.
    codes = codes.reset_index(drop=True).set_axis(range(train.shape[1]), axis=1)
    model = arf.arf(codes, verbose=False, random_state=seed)
    model.forde()
    drawn = model.forge(n_rows).astype(float).set_axis(train.columns, axis=1)
    for name in labels:
        drawn[name] = drawn[name].map(dict(enumerate(train[name].value_counts().index)))
    for name, x in numbers.dropna().items():
        decimals = next((d for d in range(6) if x.round(d).eq(x).all()), 12)
        drawn[name] = drawn[name].clip(x.min(), x.max()).round(decimals)
    return drawn


def sequential_trees(train, n_rows, seed):
    """Each column is drawn from its leaf in a tree on the earlier ones (Reiter, 2005).

    Leaves have five rows, as in the R package synthpop.
    """
    generator, labels = np.random.default_rng(seed), labels_of(train)
    codes = as_codes(train, train)
    codes = codes.fillna(codes.min().fillna(0) - 1).to_numpy()
    donors = [generator.integers(len(train), size=n_rows)]
    for j, name in enumerate(train.columns[1:], 1):
        kind = DecisionTreeClassifier if name in labels else DecisionTreeRegressor
        tree = kind(min_samples_leaf=5, random_state=seed)
        leaves = tree.fit(codes[:, :j], codes[:, j]).apply(codes[:, :j])
        drawn = tree.apply(codes[np.transpose(donors), np.arange(j)])
        order = np.argsort(leaves)
        ends = (np.searchsorted(leaves[order], drawn, x) for x in ("left", "right"))
        donors.append(order[generator.integers(*ends)])
    return pd.DataFrame(
        {
            name: train[name].array[rows]
            for name, rows in zip(train, donors, strict=True)
        }
    )
