"""What training and inference need of any model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self, TypeVar

from skrbm._arrays import Array, namespace
from skrbm._models.coupling import Coupling
from skrbm._models.layer import Layer
from skrbm._models.phase import Phase
from skrbm._random import Stream

#: The most free chains among which an incomplete row picks the start of its own.
MAX_CANDIDATES = 128

SomeModel = TypeVar("SomeModel", bound="Model")


class Model(ABC):
    """Layers joined by couplings. States have one row a case.

    A row `v` is a state of the first layer, `visible`, in which NaN marks a unit that
    was not observed. Any other layer is summed out.
    """

    layers: tuple[Layer, ...]
    couplings: tuple[Coupling, ...]
    visible: Layer
    #: States, as `to_chains` gives them, that lie in the data's modes in their shares.
    data_states: Array = None
    #: False if training has left the weights of far-apart modes to chance. Then the
    #: mode nearest to the columns' means is a better guess than the heaviest.
    weighs_modes: bool = True

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of units in the first layer and in the last."""
        return self.layers[0].size, self.layers[-1].size

    # Parameters

    def weights(self) -> dict[str, Array]:
        """The couplings' weights, by name."""
        return {coupling.name: coupling.weights for coupling in self.couplings}

    def parameters(self) -> dict[str, Array]:
        """Every array that an optimizer moves, by name."""
        own = (layer.parameters().items() for layer in self.layers)
        return self.weights() | {name: x for items in own for name, x in items}

    def arrays(self) -> dict[str, Array]:
        """All that a fitted estimator keeps of it."""
        own = (layer.arrays().items() for layer in self.layers)
        arrays = self.weights() | {name: x for items in own for name, x in items}
        if self.data_states is not None:
            arrays["data_states"] = self.data_states
        return arrays

    @abstractmethod
    def astype(self, dtype: str) -> Self:
        """The same model in another precision."""

    # Learning

    def gradients(self, positive: Phase, negative: Phase) -> dict[str, Array]:
        """The mean of −∂E/∂θ in one phase less that in the other, as new arrays."""
        gradients: dict[str, Array] = {}
        for coupling in self.couplings:
            gradients |= coupling.gradients(positive, negative)
        if any(layer.owners for layer in self.layers):
            data, own = map(self.energy_gradients, (positive, negative))
            gradients |= {name: own[name] - data[name] for name in data}
        return gradients

    def energy_gradients(self, phase: Phase) -> dict[str, Array]:
        """E[∂U/∂θ] for the units' own parameters."""
        if phase.energy_gradients is not None:
            return phase.energy_gradients
        terms = self.visible.energy_gradients(phase.visible)
        for layer in self.layers[1:]:
            terms |= layer.energy_gradients(phase.field, of_field=True)
        return {name: phase.mean(x) for name, x in terms.items()}

    def move(self, steps: Mapping[str, Array], centered: bool) -> None:
        """Take the `steps`, in place."""
        for layer in self.layers:
            layer.move(steps)
        for coupling in self.couplings:
            coupling.move(steps[coupling.name], centered)

    # Conditionals

    @abstractmethod
    def free_energy(self, v: Array) -> Array:
        """F(v) = −log Z·p(v), one number for each complete row."""

    @abstractmethod
    def phase(self, v: Array) -> Phase:
        """The phase that the complete rows `v` stand for, with equal weights."""

    @abstractmethod
    def gibbs(
        self, v: Array, n_steps: int, stream: Stream, free: Array = None
    ) -> Array:
        """The rows after `n_steps` sweeps, of every unit or of those in `free`."""

    def complete(
        self, v: Array, n_steps: int, stream: Stream, chains: Array = None
    ) -> Array:
        """`v` with each NaN drawn, by a clamped chain.

        That keeps to the mode in which it starts. So it starts from one of the free
        `chains`, if there are any, drawn by how likely each makes the observed cells.
        """
        xp, layer = namespace(v), self.visible
        if chains is None:
            start = self.first_guess(v, stream)
        else:
            fields = self.chain_field(chains[: min(chains.shape[0], MAX_CANDIDATES), :])
            fits = layer.log_likelihoods(v, fields)
            picks = xp.argmax(fits - xp.log(-xp.log(stream.uniform(fits))), axis=1)
            start = layer.sample(xp.take(fields, picks, axis=0), stream)
        missing = xp.isnan(v)
        return self.gibbs(xp.where(missing, start, v), n_steps, stream, missing)

    @abstractmethod
    def first_guess(self, v: Array, stream: Stream) -> Array:
        """Values from the layer's means, for a chain on the rows `v` to start with."""

    @abstractmethod
    def to_chains(self, phase: Phase, stream: Stream) -> Array:
        """The states to keep of chains at these rows, which may be fewer numbers."""

    @abstractmethod
    def chain_field(self, chains: Array) -> Array:
        """The visible layer's field at states that `to_chains` gave."""

    @abstractmethod
    def chain_free_energy(self, chains: Array) -> Array:
        """−log Z·p of such states, with all else summed out."""

    @abstractmethod
    def run_chains(self, chains: Array, n_steps: int, stream: Stream) -> Array:
        """The rows that are `n_steps` sweeps on from states that `to_chains` gave."""
