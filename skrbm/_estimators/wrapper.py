"""What the imputer, the detector and the synthesizer share: each holds a `MixedRBM`."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from skrbm._arrays import HOST, Array, gather_rows
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.fitting import begin, fit_model
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.parameters import COMMON, RESTRICTED, TABLE, Constraints
from skrbm._estimators.templates import HoldsTemplate
from skrbm._estimators.training_rows import local_data
from skrbm._rows import Rows, row_hashes
from skrbm._training.auto.planning import Rule

#: The number of hidden units if the parameter ``rbm`` is None.
N_COMPONENTS = 128
#: The share of the rows on which the lines and the RBM are judged.
HELD_OUT_SHARE = 0.15
#: A small table gives up to twice that share, so as to have this many such rows.
MIN_HELD_OUT = 15


def read_values(rbm: MixedRBM, table: Any, weights: np.ndarray) -> Array:
    """The values of a `table`, whose columns the `rbm` learns unless it goes on."""
    rbm._validate_params()
    rbm._cache = {}
    return rbm._read(table, not begin(rbm, streaming=False), weights)


def row_keys(rbm: MixedRBM, values: Array, rows: np.ndarray) -> np.ndarray:
    """A random number for each row, from the seed and what the `rbm` sees of it."""
    hashes = row_hashes(values, rows, rbm._codec.coarsen)[0] + np.uint64(rbm._seed)
    for _ in range(2):  # The low bits of a hash follow those of single cells.
        hashes = (hashes ^ (hashes >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return hashes >> 16


def ordered_rows(rbm: MixedRBM, values: Array, weights: np.ndarray) -> Rows:
    """By their keys and then their cells, so that no split depends on the units."""
    rows = Rows.of(values, weights)
    keys, ranks = row_keys(rbm, values, rows.indices), np.zeros(len(rows.indices))
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    tied = np.flatnonzero(counts[inverse] > 1)
    ranks[tied] = np.lexsort(gather_rows(values, rows.indices[tied], HOST).T).argsort()
    return rows.select(np.lexsort([ranks, keys]))


def hold_out(rows: Rows) -> tuple[Rows, Rows]:
    """Rows to learn from, and rows to judge that by. A single row serves as both."""
    share = np.clip(MIN_HELD_OUT / len(rows), HELD_OUT_SHARE, 2 * HELD_OUT_SHARE)
    return rows.split(share) if len(rows) > 1 else (rows, rows)


def train_on(
    rbm: MixedRBM,
    values: Array,
    weights: np.ndarray,
    rule: Rule,
    resuming: bool = False,
) -> None:
    """Fit the `rbm` to the `values` that it has read."""
    data = local_data(rbm, values, weights, resuming, streaming=False, warns=True)
    fit_model(rbm, data, resuming, streaming=False, rule=rule)


class Wrapper(HoldsTemplate):
    """Base class of `RBMSynthesizer` and `RBMOutlierDetector`."""

    _parameter_constraints: ClassVar[Constraints] = {
        **COMMON,
        **{name: TABLE[name] for name in ("visible_types", "numeric_type")},
        "rbm": [DensityRBM, None],
    }
    rbm_: MixedRBM

    def _default_template(self) -> MixedRBM:
        return MixedRBM(N_COMPONENTS)

    def _new_rbm(self, visible_types: Any) -> MixedRBM:
        """An unfitted model with the template's size and training settings."""
        template = self._template_settings()
        settings = {name: template[name] for name in RESTRICTED}
        # These uses ask for p(x) near the rows, which short chains from them teach
        # with least noise. They do not teach log Z, so held-out scores would mislead.
        chosen = {"algorithm": "cd", "early_stopping": False}
        settings |= {k: x for k, x in chosen.items() if settings[k] == "auto"}
        settings |= {"verbose": self.verbose, "random_state": self._seed % 2**32}
        return MixedRBM(
            visible_types=visible_types, numeric_type=self.numeric_type, **settings
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rbm_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
