"""How an estimator reads a table."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from skrbm._arrays import Array
from skrbm._compat import StrOptions
from skrbm._encoding.columns import read_table
from skrbm._encoding.frames import TEXT
from skrbm._encoding.kinds import KINDS
from skrbm._encoding.table import TableEncoding
from skrbm._estimators.base import host_weights
from skrbm._training.rows import Rows

#: The constraints of the two parameters that `TableMixin` reads.
TABLE_CONSTRAINTS: dict[str, list[Any]] = {
    "visible_types": [StrOptions({"auto", *KINDS}), Mapping],
    "categories": [StrOptions({"auto"}), list, tuple, Mapping],
}


class TableMixin:
    """Learns columns of any kind, and keeps their encoding.

    An estimator has the parameters ``visible_types`` and ``categories``, or overrides
    `_column_choices`.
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


def _label_array(labels: list[Any] | None) -> np.ndarray | None:
    if labels is None:
        return None
    is_text = any(isinstance(label, TEXT) for label in labels)
    return np.array(labels, dtype=object if is_text else None)
