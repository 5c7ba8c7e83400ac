"""Time the methods of one fitted model in skrbm and in scikit-learn, on MNIST's bits.

scikit-learn's `score_samples` flips one random bit of each row; skrbm's flips them all.
"""

import numpy as np
from _common import load_bits, parser, timed
from _peers import fit_skrbm
from scipy import sparse
from sklearn import neural_network


def in_sklearn(model, dtype):
    """The same model as scikit-learn holds it after a fit to `dtype`."""
    peer = neural_network.BernoulliRBM(model.n_components, random_state=0)
    for name in ("components_", "intercept_visible_", "intercept_hidden_"):
        setattr(peer, name, np.asfortranarray(getattr(model, name), dtype))
    return peer


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=3)
    args = arguments.parse_args()
    X_train, _, bits = load_bits(args.data, "mnist")
    model = fit_skrbm(X_train[:10_000], 256, 20, 2)
    half = np.random.default_rng(0).random(bits.shape) < 0.5
    cases = [
        ("transform", "dense", bits),
        ("transform", "CSR", sparse.csr_array(bits)),
        ("transform", "50% ones", half),
        ("gibbs", "dense", bits),
        ("score_samples", "dense", bits),
    ]
    print(f"skrbm's milliseconds for {len(bits):,} rows, and sklearn's time over that")
    print(
        f"{'method':14}{'rows':9}{'float64':>8}{'ratio':>7}{'float32':>9}{'ratio':>7}"
    )
    for method, form, rows in cases:
        cells = []
        for dtype in (np.float64, np.float32):
            X, both = rows.astype(dtype), (model, in_sklearn(model, dtype))
            own, peer = (
                min(timed(getattr(m, method), X)[0] for _ in range(args.repeats + 1))
                for m in both
            )
            cells.append(f"{1000 * own:8.0f}{peer / own:7.2f}")
        print(f"{method:14}{form:9}" + " ".join(cells), flush=True)


if __name__ == "__main__":
    main()
