"""What the density RBMs for tables share."""

from skrbm._estimators.density import DensityRBM
from skrbm._estimators.table_mixin import TableMixin


class TableRBM(TableMixin, DensityRBM):
    """Base class of `GaussianRBM`, `CategoricalRBM` and `MixedRBM`."""
