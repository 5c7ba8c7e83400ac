"""RBMRecommender beside offsets, matrix factorisation, truncated SVD and EASE.

    python benchmarks/ratings.py DATA [explicit] [ranking] [logs] [noisy] [large]

A random tenth of the ratings is held out. The peers are tuned on another tenth, and
then fitted to all nine tenths, as the RBM is at its defaults.
"""

import itertools
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from _common import parser, timed
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from skrbm import RBMRecommender

SEEDS = range(3)


def movielens(folder):
    table = pd.read_csv(folder / "movielens_small.csv.gz")
    cells = table["userId"].factorize()[0], table["movieId"].factorize()[0]
    return sparse.coo_array((table["rating"], cells))


def generated(shape, n_ratings, signal, seed=0):
    """Stars, from offsets and five tastes of that strength, with popular items."""
    generator = np.random.default_rng(seed)
    items = (generator.random(n_ratings) ** 2 * shape[1]).astype(int)
    cells = np.unique(generator.integers(shape[0], size=n_ratings) * shape[1] + items)
    cells = np.divmod(cells, shape[1])
    a, b = (
        generator.standard_normal((n, 6), dtype="f")[own]
        for n, own in zip(shape, cells, strict=True)
    )
    tastes = signal * np.vecdot(a[:, 1:], b[:, 1:]) / 5**0.5
    stars = 3 + 0.4 * (a[:, 0] + b[:, 0]) + tastes + generator.normal(size=len(a))
    return sparse.coo_array((stars.round().clip(1, 5), cells), shape=shape)


def split(X, seed=0):
    is_held = np.random.default_rng(seed).random(X.nnz) < 0.1
    return [
        sparse.coo_array((X.data[k], (X.row[k], X.col[k])), shape=X.shape)
        for k in (~is_held, is_held)
    ]


def offsets(X, by_user, by_item):
    mean, users = X.data.mean(), np.zeros(X.shape[0])

    def shrunk(left, owners, n, penalty):
        return np.bincount(owners, left, n) / (np.bincount(owners, None, n) + penalty)

    for _ in range(15):
        items = shrunk(X.data - mean - users[X.row], X.col, X.shape[1], by_item)
        users = shrunk(X.data - mean - items[X.col], X.row, X.shape[0], by_user)
    return mean + users[:, None] + items


def factorisation(X, rank, penalty, on_offsets):
    """Biased matrix factorisation, by alternating least squares."""
    generator, mean = np.random.default_rng(0), X.data.mean()
    sides = [0.1 * generator.normal(size=(n, rank + 1)) for n in X.shape]
    for i in [1, 0] * 10:
        own, other = X.coords[i], X.coords[1 - i]
        design = np.c_[np.ones(X.shape[1 - i]), sides[1 - i][:, 1:]]
        left = X.data - mean - sides[1 - i][other, 0]
        shape = X.shape[i], X.shape[1 - i]
        left, seen = (
            sparse.csr_array((x, (own, other)), shape) for x in (left, np.ones(X.nnz))
        )
        squares = seen @ (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        squares = squares.reshape(-1, rank + 1, rank + 1)
        squares += np.diag([on_offsets] + [penalty] * rank)
        sides[i] = np.linalg.solve(squares, (left @ design)[..., None])[..., 0]
    users, items = sides
    return mean + users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T


def popularity(X):
    return np.tile(X.sum(axis=0), (X.shape[0], 1))


def svd(X, rank):
    axes = randomized_svd(X, rank, random_state=0)[2]
    return X @ axes.T @ axes


def ease(X, penalty):
    """Steck (2019), by way of the users' Gram matrix, which is the smaller."""
    X = X.toarray()
    solved = np.linalg.solve(X @ X.T + penalty * np.eye(len(X)), X)
    return X - penalty * solved / (1 - np.vecdot(X, solved, axis=0))


def error(predicted, train, held):
    found = predicted[held.coords].clip(train.data.min(), train.data.max())
    return np.sqrt(np.mean((found - held.data) ** 2))


def ndcg(scores, train, held):
    """At 10, over the users who have a held-out item."""
    scores[train.coords] = -np.inf
    held, gains = held.toarray(), 1 / np.log2(np.arange(2, 12))
    found = np.take_along_axis(held, np.argsort(-scores)[:, :10], axis=1) @ gains
    counts = np.minimum(held.sum(axis=1), 10).astype(int)
    return np.mean(found[counts > 0] / np.cumsum(gains)[counts[counts > 0] - 1])


def compare_peers(X, measure, sign, peers):
    train, held = split(X)
    inner, valid = split(train, seed=1)
    for peer, *grid in peers:
        best = max(
            itertools.product(*grid),
            key=lambda own, peer=peer: sign * measure(peer(inner, *own), inner, valid),
        )
        found = measure(peer(train, *best), train, held)
        print(f"{peer.__name__:15} {found:.4f}  {best}", flush=True)


def compare_errors(X, peers):
    compare_peers(X, error, -1, peers)
    train, held = split(X)
    for seed in SEEDS:
        seconds, model = timed(RBMRecommender(random_state=seed).fit, train)
        found = error(model.predict_ratings(train), train, held)
        print(f"{'RBMRecommender':15} {found:.4f}  {seconds:.1f} s", flush=True)


OFFSETS = offsets, [2, 5, 10, 20], [2, 5, 10, 20]


def explicit(args):
    """The root mean square error on MovieLens."""
    grid = factorisation, [5, 20, 40], [11, 14, 18], [4]
    compare_errors(movielens(args.data), [OFFSETS, grid])


def ranking(args):
    """NDCG@10 on MovieLens: of all held-out items, and of those with 4 stars and up."""
    X = movielens(args.data)
    peers = [(svd, [10, 20, 30, 50, 80]), (ease, [50, 100, 200, 400, 800])]
    compare_peers(X.sign(), ndcg, 1, [(popularity,), *peers])
    stars, held = split(X)
    log = pd.DataFrame({"user": stars.row, "item": stars.col, "stars": stars.data})
    log["plays"] = np.ceil(np.random.default_rng(0).lognormal(0, 1.5, len(log)))
    runs = [("auto", "stars"), ("auto",), ("auto", "plays"), ("explicit", "stars")]
    for (feedback, *rating), seed in itertools.product(runs, SEEDS):
        model = RBMRecommender(
            columns=["user", "item", *rating], feedback=feedback, random_state=seed
        )
        seconds, best = timed(lambda own=model: own.fit(log).recommend(log))
        scores = np.full(X.shape, -np.inf)
        scores[best["user"], best["item"]] = best["score"]
        found = [ndcg(scores, stars, held >= least) for least in (0.5, 4)]
        print(
            f"{rating!s:10} {feedback:8} {found[0]:.4f} {found[1]:.4f} {seconds:.0f} s",
            flush=True,
        )


def shop(most, taste, seed, n_users=4000, n_items=500):
    """Ones, for up to `most` items a user, and one more that is held out.

    A share `taste` of a user's choices is from their own one of eight genres.
    """
    generator = np.random.default_rng(seed)
    fame = 1 / np.arange(1, n_items + 1)
    own = fame * (generator.integers(8, size=n_items) == np.arange(8)[:, None])
    p = taste * own / own.sum(axis=1, keepdims=True) + (1 - taste) * fame / fame.sum()
    X = np.zeros((2, n_users, n_items))
    for user, n in enumerate(generator.integers(2, most + 2, size=n_users)):
        taken = generator.permutation(generator.choice(n_items, n, False, p[user % 8]))
        X[0, user, taken[1:]] = X[1, user, taken[0]] = 1
    return map(sparse.coo_array, X)


def logs(args):
    """NDCG@10 over that of popularity, on generated logs."""
    print("most taste    RBM   EASE")
    for seed, (most, taste) in enumerate(itertools.product([1, 3, 10, 40], [0, 0.7])):
        train, held = shop(most, taste, seed)
        model = RBMRecommender(random_state=0).fit(train)
        scores = np.full(train.shape, -np.inf)
        np.put_along_axis(scores, *model.recommend(train, return_scores=True), axis=1)
        inverse = np.linalg.inv((train.T @ train).toarray() + 200 * np.eye(500))
        ours, peer, plain = (
            ndcg(x, train, held)
            for x in (
                scores,
                train @ (-inverse / inverse.diagonal()),
                popularity(train),
            )
        )
        print(f"{most:4} {taste:5} {ours / plain:6.3f} {peer / plain:6.3f}", flush=True)


def noisy(args):
    """The error on 300 users by 200 items, with 10 noisy ratings a user."""
    compare_errors(generated((300, 200), 3000, 0.3), [OFFSETS])


def _fit_large(feedback):
    X = generated((100_000, 20_000), 2_000_000, 0.8)
    seconds, model = timed(RBMRecommender(feedback=feedback, random_state=0).fit, X)
    model.recommend(X.tocsr()[:5000])
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def large(args):
    """100,000 users by 20,000 items, with 2 million ratings, in a new process."""
    for feedback in ("auto", "explicit", "implicit"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak = pool.submit(_fit_large, feedback).result()
        print(f"{feedback:15} {seconds:.0f} s, {peak:.2f} GiB at the process's peak")


def main():
    parts = {f.__name__: f for f in (large, explicit, ranking, logs, noisy)}
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("parts", nargs="*", default=list(parts))
    args = arguments.parse_args()
    for part in args.parts:
        print(f"\n{parts[part].__doc__}")
        parts[part](args)


if __name__ == "__main__":
    main()
