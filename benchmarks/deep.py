"""DBNClassifier beside MLPClassifier: accuracy on digits, and backprop's speed."""

import time
import warnings

from _common import load_mnist, parser
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from skrbm import BernoulliRBM, DBNClassifier


def digits(folder):
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    models = {
        "backprop": DBNClassifier(random_state=0),
        "cd": DBNClassifier(fine_tuning="cd", random_state=0),
        "MLPClassifier": MLPClassifier((256, 128), random_state=0),
    }
    for name, model in models.items():
        print(f"Raw digits, {name}: {model.fit(X, y).score(X_test, y_test):.3f}")


def cpu_seconds(model, X, y):
    """The least of three fits, each one epoch on from the last."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        model.fit(X, y)
        seconds.append(time.process_time() - start)
    return min(seconds)


@threadpool_limits.wrap(1)
def speed(folder):
    X, y = (x[:3000] for x in load_mnist(folder)[:2])
    shared = {"batch_size": 100, "warm_start": True, "random_state": 0}
    for sizes in (256, 128), (500, 500, 2000):
        ours = DBNClassifier(sizes, rbm=BernoulliRBM(n_iter=0), n_iter=1, **shared)
        peer = MLPClassifier(sizes, activation="logistic", max_iter=1, **shared)
        mine, theirs = (cpu_seconds(model, X, y) for model in (ours, peer))
        print(
            f"{sizes}: {mine:.2f} s, MLPClassifier {theirs:.2f} s, {theirs / mine:.1f}x"
        )


PARTS = {"digits": digits, "speed": speed}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS, help="run just this part")
    args = options.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for part in [args.only] if args.only else PARTS:
        PARTS[part](args.data)
