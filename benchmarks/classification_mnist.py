"""RBMClassifier on MNIST: each objective's test error, unlabelled rows, and samples.

Settings are chosen on the last 10,000 training rows, after which the winner is fitted
to all 60,000 and meets the test rows once. It takes minutes on a GPU, hours on a CPU.

    SCIPY_ARRAY_API=1 python benchmarks/classification_mnist.py DATA --device cuda
"""

from pathlib import Path

import numpy as np
from _common import load_mnist, on_device, parser, timed, to_numpy
from sklearn import config_context
from sklearn.neighbors import KNeighborsClassifier

from skrbm import RBMClassifier

#: For each objective: the settings that its candidates share, and the candidates.
SEARCHES = {
    "hybrid": (
        {"n_components": 2000, "algorithm": "cd", "batch_size": 200, "n_iter": 60},
        [
            {"generative_weight": 0.01, "learning_rate": 0.005, "weight_decay": 1e-6},
            {"generative_weight": 0.03, "learning_rate": 0.005, "weight_decay": 1e-6},
            {"generative_weight": 0.01, "learning_rate": 0.005, "weight_decay": 1e-5},
            {"generative_weight": 0.01, "learning_rate": 0.015, "weight_decay": 1e-6},
        ],
    ),
    "discriminative": (
        {"n_components": 500, "batch_size": 200, "n_iter": 50},
        [
            {"learning_rate": 0.005, "weight_decay": 1e-6},
            {"learning_rate": 0.005, "weight_decay": 1e-5},
            {"learning_rate": 0.02, "weight_decay": 1e-6},
        ],
    ),
    "generative": (
        {"n_components": 3000, "algorithm": "cd", "batch_size": 200, "n_iter": 40},
        [
            {"learning_rate": 0.003, "weight_decay": 1e-5},
            {"learning_rate": 0.003, "weight_decay": 2e-4},
        ],
    ),
}
FEW_LABELS = {
    "n_components": 500,
    "algorithm": "cd",
    "generative_weight": 0.01,
    "unlabeled": -1,
}
#: The models that are asked for samples, which need persistent chains.
SAMPLERS = {
    "sampler": {"objective": "generative"},
    "default": {},
}
PARTS = [*SEARCHES, "unlabeled", *SAMPLERS]


class Benchmark:
    def __init__(self, args):
        self.args = args
        X, y, X_test, y_test = load_mnist(args.data)
        step = 100 if args.toy else 1
        self.pixels, self.y = X[::step], y[::step].astype(int)
        self.X = on_device(self.pixels, args.device)
        self.test = on_device(X_test[::step], args.device), y_test[::step]

    def fit(self, X, y, **settings):
        if self.args.toy:
            settings |= {"n_components": 16, "n_iter": 1}
        return timed(RBMClassifier(random_state=0, **settings).fit, X, y)

    def report(self, label, seconds, model, X, y):
        error = 1 - model.score(X, y)
        print(f"{label}: error {error:.2%}, fit {seconds:.0f} s", flush=True)
        return error

    def search(self, objective):
        shared, candidates = SEARCHES[objective]
        shared, n = shared | {"objective": objective}, len(self.y) * 5 // 6
        errors = []
        for candidate in candidates:
            fitted = self.fit(self.X[:n], self.y[:n], **shared, **candidate)
            label = f"  validation, {candidate}"
            errors.append(self.report(label, *fitted, self.X[n:], self.y[n:]))
        best = shared | candidates[np.argmin(errors)]
        seconds, model = self.fit(self.X, self.y, **best)
        self.report(f"test, {best}", seconds, model, *self.test)

    def unlabeled(self):
        """The first sixtieth of the rows keep their labels."""
        n = len(self.y) // 60
        alone = self.fit(self.X[:n], self.y[:n], n_iter=200, **FEW_LABELS)
        self.report(f"test, {n} labels alone", *alone, *self.test)
        y = np.where(np.arange(len(self.y)) < n, self.y, -1)
        together = self.fit(self.X, y, n_iter=20, batch_size=200, **FEW_LABELS)
        self.report(f"test, {n} labels and the other rows", *together, *self.test)

    def samples(self, name):
        """Have nearest neighbours name 50 samples a class, and picture 20."""
        seconds, model = self.fit(self.X, self.y, **SAMPLERS[name])
        self.report(f"test, {SAMPLERS[name]}", seconds, model, *self.test)
        wanted = np.repeat(to_numpy(model.classes_), 50)
        n_steps = 10 if self.args.toy else "auto"
        seconds, (X, _) = timed(model.sample, y=wanted, n_steps=n_steps, random_state=0)
        X = to_numpy(X)
        with config_context(array_api_dispatch=False):
            share = KNeighborsClassifier(3).fit(self.pixels, self.y).score(X, wanted)
        print(
            f"{name} samples named as asked: {share:.1%}, {seconds:.0f} s", flush=True
        )
        if self.args.out:
            from matplotlib.image import imsave

            grid = X.reshape(-1, 50, 28, 28)[:, :20].transpose(0, 2, 1, 3)
            self.args.out.mkdir(parents=True, exist_ok=True)
            path = self.args.out / f"mnist_{name}_samples.png"
            imsave(path, grid.reshape(-1, 20 * 28), cmap="gray_r")


def main():
    arguments = parser(__doc__.splitlines()[0], device=True)
    arguments.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments.add_argument("--out", type=Path, help="a folder for pictures of samples")
    arguments.add_argument("--toy", action="store_true", help="a trial run in seconds")
    args = arguments.parse_args()
    benchmark = Benchmark(args)
    for part in args.only:
        print(part, flush=True)
        if part in SEARCHES:
            benchmark.search(part)
        elif part in SAMPLERS:
            benchmark.samples(part)
        else:
            benchmark.unlabeled()


if __name__ == "__main__":
    main()
