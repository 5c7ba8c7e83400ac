"""A layer: blocks of units of any types, side by side."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from skrbm._arrays import Array, as_like, namespace, zeros
from skrbm._random import Stream
from skrbm.units import Units

#: A layer's make-up: (unit type, number of units) pairs.
UnitTypes = Iterable[tuple[Units, int]]


def slices(sizes: Iterable[int]) -> list[slice]:
    """Runs of these lengths, laid end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _join(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts, axis=-1)


class Layer:
    """Owns its biases, and applies each method of `Units` to its blocks' own columns.

    A *variable* is one unit, or one softmax group. States and fields have one column
    a unit, and codes have one column a variable.
    """

    def __init__(
        self, name: str, blocks: Sequence[Units], bias: Array, means: Array
    ) -> None:
        self.name, self.bias_name = name, f"{name}_bias"
        self.blocks = tuple(blocks)
        self.bias = bias
        #: The units' mean states on the training rows. Gradients are centred on them,
        #: and annealing and mean field start from them.
        self.means = means
        self.columns = slices(block._size for block in blocks)
        self.size: int = self.columns[-1].stop
        #: Where each of the units' own parameters is: its block, and its name there.
        self.owners = {
            f"{name}_{i}_{own}": (i, own)
            for i, block in enumerate(blocks)
            for own in block.parameters_
        }

    @classmethod
    def of(
        cls,
        name: str,
        types: UnitTypes,
        arrays: Mapping[str, Array],
        like: Array,
        copy: bool | None = None,
    ) -> "Layer":
        """The inverse of `arrays`, like `like`. Any that is absent gets a default."""
        blocks = [units._bind(size, like) for units, size in types if size]
        if (bias := arrays.get(f"{name}_bias")) is None:
            bias = zeros(sum(block._size for block in blocks), like)
        layer = cls(name, blocks, as_like(bias, like, copy), None)
        for key in layer.owners.keys() & arrays.keys():
            layer.parameters()[key][...] = as_like(arrays[key], like)
        if (means := arrays.get(f"{name}_means")) is None:
            means = layer.mean(zeros((1, layer.size), like))[0, :]
        layer.means = as_like(means, like, copy)
        return layer

    def replace(self, **attributes: Any) -> "Layer":
        """A layer of the same shape that shares all but these attributes."""
        layer = copy.copy(self)
        vars(layer).update(attributes)
        return layer

    # Parameters

    def parameters(self) -> dict[str, Array]:
        """The biases and the units' own parameters, by name."""
        own = {k: self.blocks[i].parameters_[n] for k, (i, n) in self.owners.items()}
        return {self.bias_name: self.bias} | own

    def arrays(self) -> dict[str, Array]:
        return self.parameters() | {f"{self.name}_means": self.means}

    def energy_gradients(self, x: Array, of_field: bool = False) -> dict[str, Array]:
        """∂U/∂θ for each learnt θ: at the states `x`, or its mean at the field `x`."""
        gradients = {}
        for i, (block, own) in enumerate(self._split(x)):
            method = (
                block.log_normalizer_gradients if of_field else block.energy_gradients
            )
            for name, gradient in (method(own) if block.parameters_ else {}).items():
                if (key := f"{self.name}_{i}_{name}") in self.scaled_columns:
                    gradient = gradient * block._precision()  # Steps are in its log.
                gradients[key] = -gradient if of_field else gradient
        return gradients

    def move(self, steps: Mapping[str, Array]) -> None:
        """Take the `steps` in this layer's parameters."""
        self.bias += steps[self.bias_name]
        for key, (i, own) in self.owners.items():
            if key in steps:
                self.blocks[i]._move(own, steps[key])

    @cached_property
    def scaled_columns(self) -> dict[str, slice]:
        """By parameter, the units whose weights follow a precision."""
        return {
            key: self.columns[i]
            for key, (i, own) in self.owners.items()
            if self.blocks[i].parameters_[own] is self.blocks[i]._precision()
        }

    def precision(self) -> Array:
        """A new vector of the units' precisions, 1 where there is none."""
        result = namespace(self.bias).ones_like(self.bias)
        for block, columns in zip(self.blocks, self.columns, strict=True):
            if (own := block._precision()) is not None:
                result[columns] = own
        return result

    # The units' formulas

    def _split(self, x: Array) -> list[tuple[Units, Array]]:
        if len(self.blocks) == 1:  # The usual case, on every update's path.
            return [(self.blocks[0], x)]
        return [
            (b, x[..., own]) for b, own in zip(self.blocks, self.columns, strict=True)
        ]

    def log_normalizer(self, field: Array) -> Array:
        """One term a column; a variable's terms add up to its log normaliser."""
        return _join([block.log_normalizer(x) for block, x in self._split(field)])

    def total_log_normalizer(self, field: Array) -> Array:
        """The sum of those terms, for each row."""
        terms = (block.log_normalizer(x) for block, x in self._split(field))
        first, *rest = (namespace(field).sum(x, axis=1) for x in terms)
        return sum(rest, first)

    def mean(self, field: Array) -> Array:
        return _join([block.mean(x) for block, x in self._split(field)])

    def sample(self, field: Array, stream: Stream) -> Array:
        return _join([block.sample(x, stream) for block, x in self._split(field)])

    def field_for(self, mean: Array) -> Array:
        return _join([block.field_for(x) for block, x in self._split(mean)])

    def energy(self, states: Array) -> Array:
        return _join([block.energy(x) for block, x in self._split(states)])

    def total_energy(self, states: Array) -> Array:
        """Σ U(x) for each row, or plain zero if no block has an energy of its own."""
        return sum(block._energies(x) for block, x in self._split(states))

    def log_likelihoods(
        self, x: Array, fields: Array, normalizers: Array = None
    ) -> Array:
        """log p + U of each row's observed cells at each field, (n_rows, n_fields).

        The `normalizers` are the `log_normalizer` of the fields, if that is at hand.
        """
        xp = namespace(x)
        seen = ~xp.isnan(x)
        normalizers = (
            self.log_normalizer(fields) if normalizers is None else normalizers
        )
        arrays = xp.where(seen, x, xp.zeros_like(x)), seen, fields, normalizers
        return sum(
            block._log_likelihoods(*(y[:, own] for y in arrays))
            for block, own in zip(self.blocks, self.columns, strict=True)
        )

    def observe(self, data: Array, stream: Stream, has_missing: bool = True) -> Array:
        """The states that training sees: grey values are drawn, and NaN is kept."""
        states = _join([block._observe(x, stream) for block, x in self._split(data)])
        xp = namespace(data)
        return xp.where(xp.isnan(data), data, states) if has_missing else states

    def decode(self, codes: Array) -> Array:
        """States from codes: a category's number becomes a one-hot group."""
        variables = slices(len(block._widths()) for block in self.blocks)
        pairs = zip(self.blocks, variables, strict=True)
        return _join([block.decode(codes[:, which]) for block, which in pairs])

    def rescaled(self, factors: Array) -> "Layer":
        """The layer with its real units' energies times `factors`, by row and unit."""
        return self.replace(blocks=[b._rescaled(x) for b, x in self._split(factors)])

    def anneal(
        self, slope: Array, base: Array, old: float, new: float, stream: Stream
    ) -> tuple[Array, Array]:
        """Each row's gain in log normaliser from β = `old` to `new`, and a draw there.

        The field at β is ``base + β * slope``, and both have a row for each state.
        """
        parts = zip(self._split(slope), self.columns, strict=True)
        steps = [b._anneal(x, base[:, own], old, new, stream) for (b, x), own in parts]
        gains, states = zip(*steps, strict=True)
        return sum(gains), _join(states)

    # What kind of layer it is

    def cardinalities(self) -> np.ndarray:
        """Each variable's number of states, or 0 if it is continuous."""
        return np.concat([block._cardinalities() for block in self.blocks])

    def n_bits(self) -> float:
        """log₂ of the number of its states; infinite if any unit is continuous."""
        sizes = self.cardinalities()
        return float(np.log2(sizes).sum()) if sizes.all() else math.inf

    def widths(self) -> np.ndarray:
        """How many columns each variable takes."""
        return np.concat([block._widths() for block in self.blocks])

    def unbounded(self) -> np.ndarray:
        """Which columns can be arbitrarily large."""
        return np.concat([np.full(b._size, b.unbounded) for b in self.blocks])

    def real(self) -> np.ndarray:
        """Which columns are normal, given the other layer."""
        return np.concat([np.full(b._size, b._is_real) for b in self.blocks])

    def is_binary(self) -> bool:
        return all(block._is_bit for block in self.blocks)

    def has_real_units(self) -> bool:
        return any(block._is_real for block in self.blocks)
