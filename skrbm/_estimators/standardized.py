"""An RBM over a table: standardised inside, and shown in the table's own terms."""

import numpy as np

from skrbm._arrays import Array, as_like, to_numpy
from skrbm._encoding.scales import change_of_scale
from skrbm._estimators.base import fingerprint
from skrbm._estimators.rbm import BaseRBM
from skrbm._estimators.table_mixin import TableMixin
from skrbm._machine import Machine
from skrbm._training.rows import Rows


class StandardizedRBM(TableMixin, BaseRBM):
    """The hooks of `BaseRBM` for columns of any kind.

    The model is `_parameters`. The public arrays cannot be: in a column's own units,
    rounding can lose the whole spread beside a large mean.
    """

    _parameters: dict[str, Array]

    def _publish(self, machine: Machine, like: Array) -> None:
        shown = self._shown(machine, like)
        self.__dict__.update(shown)
        self._parameters = machine.parameters()
        self._fingerprints = {name: fingerprint(x) for name, x in shown.items()}

    def _shown(self, machine: Machine, like: Array) -> dict[str, Array]:
        """The public arrays of the table's own units, by name."""
        encoding = self._encoding()
        own, reals = slice(len(encoding.unit_columns)), encoding.real_units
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
        with np.errstate(over="ignore"):  # No answer is computed from these.
            return {
                "components_": as_like(weights[order], like).T,
                "intercept_visible_": as_like(bias[order], like),
                "intercept_hidden_": as_like(hidden_bias, like),
                "variance_": as_like(gain * scales, like),
            }

    def _stored_parameters(self) -> dict[str, Array]:
        for name, published in self._fingerprints.items():
            if fingerprint(getattr(self, name)) != published:
                raise ValueError(
                    f"{name} has been changed, but {type(self).__name__} only shows "
                    "its model there and cannot take a change from it. Put the array "
                    "back or fit again, and edit a copy. BernoulliRBM and "
                    "BoltzmannMachine do take such changes."
                )
        return self._parameters

    def _learn_scales(self, values: Array, rows: Rows) -> None:
        """A fitted model is rewritten for the new scales, so that it stays the same."""
        old = self._encoding()
        super()._learn_scales(values, rows)
        if not (self.__sklearn_is_fitted__() and len(old.reals)):
            return
        past, like = self._checkpoint, self._parameters["visible_bias"]
        change = np.repeat([[1.0], [0.0]], like.shape[0], axis=1)
        change[:, old.real_units] = self._change_of_scale(old.moments)
        gain, shift = (as_like(x, like) for x in change)

        def substituted(parameters: dict[str, Array]) -> dict[str, Array]:
            machine = self._machine(like, parameters, copy=True)
            _substitute(machine, gain, shift, old.real_units)
            return machine.parameters()

        self._parameters = substituted(self._parameters)
        means = (self._data_means() - shift) / gain
        self._checkpoint = past | {
            "state": past["state"] | {"visible_offset": means},
            "iterate": past["iterate"] and substituted(past["iterate"]),
        }

    def _change_of_scale(self, old_moments: np.ndarray) -> np.ndarray:
        """How much of the change in the real columns' scales the model makes up for."""
        return change_of_scale(old_moments, self._encoding().moments)


def _substitute(machine: Machine, gain: Array, shift: Array, reals: slice) -> None:
    """Put gain · v + shift for v in the energy, which keeps its form, in place."""
    machine.visible_bias -= machine.visible.precision(shift) * shift
    machine.visible_bias *= gain
    machine.hidden_bias += shift @ machine.weights
    machine.weights *= gain[:, None]
    (precision,) = machine.visible.precisions().values()
    precision *= gain[reals] ** 2
