"""A layer: blocks of units of any types, side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from skrbm._arrays import Array, namespace
from skrbm._random import Stream
from skrbm.units._base import Units


def _slices(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _join(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts, axis=-1)


class Layer:
    """Applies each method of `Units` to its blocks' own columns.

    A *variable* is one unit, or one softmax group. States and fields have one column
    a unit, and codes have one column a variable.
    """

    def __init__(self, blocks: Sequence[Units]) -> None:
        self.blocks = tuple(blocks)
        self.columns = _slices(block._size for block in blocks)
        self.size: int = self.columns[-1].stop

    @classmethod
    def of(cls, blocks: Iterable[tuple[Units, int]], like: Array) -> "Layer":
        """A new layer from (unit type, number of units) pairs."""
        return cls([units._bind(size, like) for units, size in blocks if size])

    def _split(self, x: Array) -> Iterator[tuple[Units, Array]]:
        for block, columns in zip(self.blocks, self.columns, strict=True):
            yield block, x[..., columns]

    def log_normalizer(self, field: Array) -> Array:
        """One term a column; a variable's terms add up to its log normaliser."""
        return _join([block.log_normalizer(x) for block, x in self._split(field)])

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
        return sum(
            namespace(x).sum(block.energy(x), axis=1)
            for block, x in self._split(states)
            if type(block).energy is not Units.energy
        )

    def observe(self, data: Array, stream: Stream) -> Array:
        """The states that training sees for `data`, which has no gaps."""
        return _join([block._observe(x, stream) for block, x in self._split(data)])

    def decode(self, codes: Array) -> Array:
        """States from codes: a category's number becomes a one-hot group."""
        variables = _slices(len(block._widths()) for block in self.blocks)
        pairs = zip(self.blocks, variables, strict=True)
        return _join([block.decode(codes[:, which]) for block, which in pairs])

    def cardinalities(self) -> np.ndarray:
        """Each variable's number of states, or 0 if it is continuous."""
        return np.concat([block._cardinalities() for block in self.blocks])

    def widths(self) -> np.ndarray:
        """How many columns each variable takes."""
        return np.concat([block._widths() for block in self.blocks])

    def unbounded(self) -> np.ndarray:
        """Which columns can be arbitrarily large."""
        return np.concat([np.full(b._size, b.unbounded) for b in self.blocks])

    def tempered(self, beta: float | Array) -> "Layer":
        """The layer on the way from broad (0) to itself (1); `beta` may be a column."""
        return Layer([block._tempered(beta) for block in self.blocks])

    def anneal(
        self, slope: Array, base: Array, old: float, new: float, stream: Stream
    ) -> tuple[Array, Array]:
        """Each row's gain in log normaliser from β = `old` to `new`, and a draw there.

        The field at β is ``base + β * slope``.
        """
        gains, states = zip(
            *(
                block._anneal(x, base[columns], old, new, stream)
                for (block, x), columns in zip(
                    self._split(slope), self.columns, strict=True
                )
            ),
            strict=True,
        )
        return sum(gains), _join(states)

    def precisions(self) -> dict[str, Array]:
        """The blocks' own arrays, which `rescale` changes in place."""
        own = {f"precision_{i}": b._precision() for i, b in enumerate(self.blocks)}
        return {name: array for name, array in own.items() if array is not None}

    def precision(self, like: Array) -> Array:
        """A new vector like `like` of the units' precisions, 1 where there is none."""
        result = namespace(like).ones_like(like)
        for block, columns in zip(self.blocks, self.columns, strict=True):
            if (own := block._precision()) is not None:
                result[columns] = own
        return result

    def rescale(self, log_ratio: Array) -> None:
        """Multiply the learnt precisions by ``exp(log_ratio)``, within their limits."""
        for block, x in self._split(log_ratio):
            block._rescale(x)
