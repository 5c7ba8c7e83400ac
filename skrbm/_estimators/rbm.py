"""What the estimators that are one RBM share, the classifier among them."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from sklearn.base import clone

from skrbm._arrays import Array, as_like
from skrbm._estimators.base import fingerprint
from skrbm._estimators.partition import Normalizable
from skrbm._models.layer import UnitTypes
from skrbm._models.restricted import RBM
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._parts import resolve
from skrbm._rows import Dataset
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm.units import _HIDDEN_BY_NAME

#: The rows of ``h_samples_`` if there are no chains to show.
N_SHOWN = 64


class OneRBM(Normalizable):
    """Base class of the density RBMs and of the classifier."""

    #: The fitted model's `weighs_modes`.
    _weighs_modes = True

    @abstractmethod
    def _unit_types(self) -> UnitTypes:
        """Those of the visible layer."""

    def _model(self, like: Array, copy: bool | None = None) -> RBM:
        """The estimator's model, in arrays like `like`."""
        arrays = self._model_arrays()
        hidden = [(self._hidden, arrays["hidden_bias"].shape[0])]
        model = RBM.of(self._unit_types(), hidden, arrays, like, copy)
        model.weighs_modes = self._weighs_modes
        return model

    def _structure(self) -> Iterator[tuple[str, str]]:
        """What a fit that goes on cannot change: as fitted, and as now set."""
        hidden = resolve(self.hidden, _HIDDEN_BY_NAME)
        yield (
            f"{self._n_features_out} hidden units of the type {self._hidden!r}",
            f"{self.n_components} hidden units of the type {hidden!r}",
        )

    def _objective_fields(
        self, data: Dataset, settings: Settings, like: Array, resuming: bool
    ) -> dict[str, Any]:
        """The fields of an `RBMLikelihood`, with a copy of the model or a blank one."""
        # Chains are as many as a batch, even if the rows are fewer.
        refuse_oversized(data.width, self.n_components, settings.batch_size, like)
        if resuming:
            model = self._model(like, copy=True)
        else:
            hidden = resolve(self.hidden, _HIDDEN_BY_NAME), self.n_components
            model = RBM.of(self._unit_types(), [hidden], {}, like)
        _refuse_unknown_tails(model)
        algorithm = settings.algorithm._with_jumps(self._wants_jumps(model, settings))
        model.weighs_modes = algorithm._weighs_modes()
        return {
            "model": model,
            "algorithm": algorithm,
            "n_gibbs_steps": settings.n_gibbs_steps,
            "centering": self.centering,
            "is_new": not resuming,
            "whitening": settings.whitening,
            "moments": settings.moments,
            "sparsity_target": self.sparsity_target,
            "weight_decay": settings.weight_decay,
        }

    def _wants_jumps(self, model: RBM, settings: Settings) -> bool:
        """What ``jumps="auto"`` stands for.

        Adaptive steps do not shrink with the gradient, so chains in the wrong shares
        drive modes hundreds of nats apart, which is more than the last stage can mend.
        """
        return model.visible.has_real_units() or settings.optimizer.adaptive

    def _keep_rbm(self, model: RBM, chains: Array, like: Array) -> None:
        """Store a trained model, and show its hidden layer."""
        self._arrays, self._dtype = model.arrays(), self.dtype
        self._weighs_modes = model.weighs_modes
        if chains is None:
            chains = model.data_states[: min(model.data_states.shape[0], N_SHOWN), :]
        self.h_samples_ = as_like(chains, like, copy=True)
        self._hidden = resolve(self.hidden, _HIDDEN_BY_NAME)
        self.hidden_ = clone(self._hidden)
        if learnt := model.hidden.blocks[0].parameters_:
            own = {name: as_like(x, like, copy=True) for name, x in learnt.items()}
            self.hidden_.parameters_ = own

    def _publish_table(self, objective: RBMLikelihood, like: Array) -> None:
        """Store the model, and show its weights in the table's own units."""
        self._keep_rbm(model := objective.model, objective.hidden_chains(), like)
        self._show(model, self._codec.shown(model, like))

    def _show(self, model: RBM, shown: dict[str, Array]) -> None:
        """Set the public arrays, and remember them so as to notice an edit."""
        self.__dict__.update(shown, visible_types_=self._codec.visible_types(model))
        self._fingerprints = {name: fingerprint(x) for name, x in shown.items()}

    def _model_arrays(self) -> dict[str, Array]:
        """The stored arrays. Those that only show them must not have been edited."""
        for name, published in self._fingerprints.items():
            if fingerprint(getattr(self, name)) != published:
                raise ValueError(
                    f"{name} has been changed, but {type(self).__name__} only shows "
                    "its model there and cannot take a change from it. Put the array "
                    "back or fit again, and edit a copy. BernoulliRBM and "
                    "BoltzmannMachine do take such changes."
                )
        return self._arrays


def _refuse_unknown_tails(model: RBM) -> None:
    """Between unbounded layers, only known tails let the weights keep Z finite."""
    visible, hidden = ([b for b in x.blocks if b.unbounded] for x in model.layers)
    unknown = [
        b for b in visible + [b for b in hidden if b.parameters_] if not b._is_real
    ]
    if visible and hidden and unknown:
        raise ValueError(
            f"{unknown[0]!r} units are unbounded, as is the other layer, so Z could "
            'be infinite. Use bounded hidden units, such as hidden="bernoulli".'
        )
