"""A discriminative epoch and predict_proba on MNIST, beside MLPClassifier's.

python benchmarks/classification_speed.py DATA
"""

import time
import warnings

from _common import load_mnist, parser
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from skrbm import RBMClassifier


def main():
    arguments = parser(__doc__.splitlines()[0])
    arguments.add_argument("--hidden", type=int, default=500)
    arguments.add_argument("--batch", type=int, default=100)
    arguments.add_argument("--rows", type=int, default=60_000)
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument(
        "--clock", choices=["perf_counter", "process_time"], default="perf_counter"
    )
    args = arguments.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y, X_test, _ = load_mnist(args.data)
    X, y, clock = X[: args.rows], y[: args.rows], getattr(time, args.clock)

    # Both use Adam on float32. A fit of one epoch includes reading the data.
    shared = {"batch_size": args.batch, "random_state": 0}
    models = [
        RBMClassifier(args.hidden, objective="discriminative", n_iter=1, **shared),
        MLPClassifier([args.hidden], max_iter=1, **shared),
    ]
    for model in models:
        model.fit(X[:1000], y[:1000])  # Loads the kernels.

    def seconds(model, method, *data):
        start = clock()
        getattr(model, method)(*data)
        return clock() - start

    for call in [("fit", X, y), ("predict_proba", X_test)]:
        runs = [[seconds(m, *call) for m in models] for _ in range(args.repeats)]
        ours, theirs = map(min, zip(*runs, strict=True))
        print(
            f"{call[0]}: RBMClassifier {ours:.3f} s, MLPClassifier {theirs:.3f} s, "
            f"ratio {ours / theirs:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
