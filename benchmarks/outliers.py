"""RBMOutlierDetector beside two peers, on real tables with some cells swapped.

    python benchmarks/outliers.py DATA

DATA is a folder of .csv.gz files. Times are of the processor, on one thread.
"""

import numpy as np
import pandas as pd
from _common import cpu_timed, parser
from _tables import add_options, labels_of, on_each_table, read_census
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import skrbm


def corrupt(table, seed):
    """In a twentieth of the rows, two cells get other rows' values."""
    generator = np.random.default_rng(seed)
    is_odd = generator.random(len(table)) < 0.05
    places = np.argsort(generator.random(table.shape), axis=1) < 2
    cells = places & is_odd[:, None]
    shuffled = {c: x.array[generator.permutation(len(x))] for c, x in table.items()}
    return table.mask(cells, pd.DataFrame(shuffled, table.index)), cells


def peers_precisions(table, is_odd, seed):
    """The peers get standardised numbers, with means for gaps, and one-hot groups."""
    numbers = table.drop(columns=labels_of(table))
    X = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    X = np.hstack([X, *(pd.get_dummies(table[c]) for c in labels_of(table))])
    peers = {
        "mixture": GaussianMixture(10, random_state=seed),
        "forest": IsolationForest(random_state=seed),
    }
    return {
        label: average_precision_score(is_odd, -peer.fit(X).score_samples(X))
        for label, peer in peers.items()
    }


def outliers(name, table, held, args):
    """Average precision, fitted on the rows that are scored; and the worst cell."""
    changed, cells = corrupt(table, args.seed)
    is_odd = cells.any(axis=1)
    detector = skrbm.RBMOutlierDetector(random_state=args.seed)
    seconds = cpu_timed(detector.fit, changed)[0]
    row = {"AP": average_precision_score(is_odd, -detector.score_samples(changed))}
    worst = np.nanargmin(detector.score_cells(changed[is_odd]), axis=1)
    row["cell found"] = cells[is_odd][np.arange(len(worst)), worst].mean()
    row |= {"by chance": 2 / table.shape[1], "fit s": seconds}
    return row | peers_precisions(changed, is_odd, args.seed)


def main():
    args = add_options(parser(__doc__.splitlines()[0])).parse_args()
    # Compiled code is loaded before any clock starts.
    skrbm.RBMOutlierDetector().fit(read_census(args.data)[0][:300])
    on_each_table(outliers, args)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
