"""How an estimator reads a table, and shows its machine in the table's own terms."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from skrbm._arrays import Array, as_like, to_numpy
from skrbm._compat import StrOptions
from skrbm._encoding.columns import read_table
from skrbm._encoding.frames import TEXT
from skrbm._encoding.kinds import KINDS
from skrbm._encoding.table import TableEncoding
from skrbm._estimators.base import host_weights
from skrbm._machine import Machine
from skrbm._training.rows import Rows

#: The constraints of the two parameters that `TableMixin` reads.
TABLE_CONSTRAINTS: dict[str, list[Any]] = {
    "visible_types": [StrOptions({"auto", *KINDS}), Mapping],
    "categories": [StrOptions({"auto"}), list, tuple, Mapping],
}


class TableMixin:
    """The hooks of `BaseRBM` for columns of any kind. It goes before that class.

    An estimator has the parameters ``visible_types`` and ``categories``, or overrides
    `_column_choices`. One that is not a single RBM needs only `_read`,
    `_learn_scales` and `_encoding`.
    """

    visible_types: Any
    categories: Any

    def _read(self, X: Any, reset: bool, sample_weight: Any = None) -> Array:
        table = read_table(X)
        validate_data(self, table.X, skip_check_array=True, reset=reset)
        if reset:
            weights = host_weights(sample_weight, table.shape[0])
            encoding = TableEncoding.learn(table, *self._column_choices(), weights)
            self._store_encoding(encoding)
            self.visible_types_ = dict(zip(table.names, encoding.kinds, strict=True))
            self.categories_ = [_label_array(labels) for labels in encoding.categories]
        return self._encoding().values(table)

    def _column_choices(self) -> tuple[Any, Any]:
        return self.visible_types, self.categories

    def _learn_scales(self, values: Array, rows: Rows) -> None:
        """Add these rows to those that the real columns are standardised by."""
        counts = rows.weights * (len(rows) / rows.weights.sum())
        self._store_encoding(self._encoding().scaled(values, rows.indices, counts))

    def _store_encoding(self, encoding: TableEncoding) -> None:
        self._columns = {f.name: getattr(encoding, f.name) for f in fields(encoding)}

    def _encoding(self) -> TableEncoding:
        return TableEncoding(**self._columns)

    def _publish(self, machine: Machine, like: Array) -> None:
        """Visible units past the table's own, such as a label's, are not shown."""
        self._parameters = machine.parameters()
        encoding = self._encoding()
        own = slice(len(encoding.unit_columns))
        reals = slice(len(encoding.bits), len(encoding.bits) + len(encoding.reals))
        precision = machine.visible.precision(machine.visible_bias)
        weights, bias, precision = (
            to_numpy(x)[own].astype(float)
            for x in (machine.weights, machine.visible_bias, precision)
        )
        means, scales = encoding.means, encoding.scales
        hidden_bias = to_numpy(machine.hidden_bias) - (means / scales) @ weights[reals]
        # From natural parameters of a standardised column to its mean given h.
        gain = scales / precision[reals]
        weights[reals] *= gain[:, None]
        bias[reals] = means + gain * bias[reals]

        order = np.argsort(encoding.unit_columns, kind="stable")
        with np.errstate(over="ignore"):  # These are for show, and are never read.
            self.components_ = as_like(weights[order], like).T
            self.intercept_visible_ = as_like(bias[order], like)
            self.intercept_hidden_ = as_like(hidden_bias, like)
            self.variance_ = as_like(gain * scales, like)

    def _stored_parameters(self) -> dict[str, Array]:
        return self._parameters


def _label_array(labels: list[Any] | None) -> np.ndarray | None:
    if labels is None:
        return None
    is_text = any(isinstance(label, TEXT) for label in labels)
    return np.array(labels, dtype=object if is_text else None)
