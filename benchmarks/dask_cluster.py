"""A fit on a local Dask cluster against the same fit on one thread: means over seeds.

Rows are sorted by class where the data has classes, so no block is like another.
"""

import dask.array as da
import numpy as np
from _common import load_bits, load_mnist, parser, timed
from distributed import Client, LocalCluster, get_task_stream
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from skrbm import BernoulliRBM, GaussianRBM


def cases(folder, names):
    """Each case's name, model, training rows and test rows."""
    for name in names:
        train, _, test = load_bits(
            folder, "mnist" if name.startswith("mnist") else name
        )
        model = BernoulliRBM(256, algorithm="pcd", batch_size=64, n_iter=5)
        if name == "mnist_real":
            # Each 4 by 4 patch's mean, with noise so that a density exists.
            generator = np.random.default_rng(0)
            train, test = (
                X.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49)
                + generator.normal(scale=0.05, size=(len(X), 49))
                for X in (train, test)
            )
            model = GaussianRBM(16, batch_size=64, n_iter=5, random_state=0)
        elif name == "mnist_long":
            model.set_params(n_components=1000, batch_size=256, n_iter=25)
        elif name != "mnist":
            model = BernoulliRBM(16, random_state=0)
        if name.startswith("mnist"):
            train = train[np.argsort(load_mnist(folder)[1][: len(train)])]
        yield name, model, train, test


def on_cluster(client, model, X):
    """The seconds of a fit, and its rounds' count and mean seconds of work."""
    parts = np.array_split(X, 10)
    blocks = da.concatenate(
        [
            da.from_delayed(future, part.shape, part.dtype)
            for future, part in zip(client.scatter(parts), parts, strict=True)
        ]
    )
    clone(model).set_params(n_iter=1).fit(blocks[:2000])  # loads the kernels
    with get_task_stream(client) as stream:
        seconds, _ = timed(model.fit, blocks)
    work = [
        span["stop"] - span["start"]
        for task in stream.data
        if str(task["key"]).startswith("run-")
        for span in task["startstops"]
        if span["action"] == "compute"
    ]
    return seconds, len(work) // len(client.nthreads()), np.mean(work)


def score(model, X):
    """The mean log-likelihood, with log Z exact or from one run of annealing."""
    method = "exact" if model.n_components <= 16 else "ais"
    log_z = model.log_partition(method, n_steps=1000, n_chains=64)
    return model.log_likelihood(X, log_partition=log_z).mean()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--workers", type=int, default=2)
    arguments.add_argument(
        "--sets", nargs="+", default=["mnist", "mnist_real", "nade_adult"]
    )
    arguments.add_argument("--seeds", type=int, default=4)
    arguments.add_argument("--epochs", type=int)
    args = arguments.parse_args()
    with (
        LocalCluster(
            n_workers=args.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        for name, model, train, test in cases(args.data, args.sets):
            clone(model).set_params(n_iter=1).fit(train[:2000])
            runs = []
            for seed in range(args.seeds):
                model.set_params(random_state=seed, n_iter=args.epochs or model.n_iter)
                with threadpool_limits(1):
                    seconds, alone = timed(clone(model).fit, train)
                shared = on_cluster(client, model, train)
                runs.append([seconds, *shared, score(alone, test), score(model, test)])
            seconds, shared_seconds, n_rounds, work, one, many = np.mean(runs, axis=0)
            print(
                f"{name}: one thread {one:.2f} nats in {seconds:.1f} s; "
                f"{args.workers} workers {many:.2f} ({(many - one) / abs(one):+.1%}) "
                f"in {shared_seconds:.1f} s: {n_rounds:.0f} rounds of {work:.3f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
