"""What the estimators that are one RBM share, the classifier among them."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import clone

from skrbm._arrays import Array, as_like
from skrbm._estimators.base import fingerprint
from skrbm._models.restricted import RBM
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._parts import resolve
from skrbm._rows import Dataset
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm.units import _HIDDEN_BY_NAME

#: The rows of ``h_samples_`` if there are no chains to show.
N_SHOWN = 64


def fitted(estimator: Any, like: Array, copy: bool | None = None) -> RBM:
    """The estimator's model, in arrays like `like`."""
    arrays = estimator._model_arrays()
    hidden = [(estimator._hidden, arrays["hidden_bias"].shape[0])]
    model = RBM.of(estimator._unit_types(), hidden, arrays, like, copy)
    model.weighs_modes = estimator._weighs_modes
    return model


def structure(estimator: Any) -> Iterator[tuple[str, str]]:
    """What a fit cannot change if it goes on: as it was fitted, and as it is set."""
    hidden = resolve(estimator.hidden, _HIDDEN_BY_NAME)
    yield (
        f"{estimator._n_features_out} hidden units of the type {estimator._hidden!r}",
        f"{estimator.n_components} hidden units of the type {hidden!r}",
    )


def objective_fields(
    estimator: Any, data: Dataset, settings: Settings, like: Array, resuming: bool
) -> dict[str, Any]:
    """What an `RBMLikelihood` needs: a copy of the model, or a blank one, and more."""
    # Chains are as many as a batch, even if the rows are fewer.
    refuse_oversized(data.width, estimator.n_components, settings.batch_size, like)
    if resuming:
        model = fitted(estimator, like, copy=True)
    else:
        hidden = resolve(estimator.hidden, _HIDDEN_BY_NAME), estimator.n_components
        model = RBM.of(estimator._unit_types(), [hidden], {}, like)
    _refuse_unknown_tails(model)
    algorithm = settings.algorithm._decided(model, settings.optimizer)
    model.weighs_modes = algorithm._weighs_modes()
    return {
        "model": model,
        "algorithm": algorithm,
        "n_gibbs_steps": settings.n_gibbs_steps,
        "centering": estimator.centering,
        "is_new": not resuming,
        "whitening": settings.whitening,
        "moments": settings.moments,
        "sparsity_target": estimator.sparsity_target,
        "weight_decay": settings.weight_decay,
    }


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


def keep(estimator: Any, model: RBM, chains: Array, like: Array) -> None:
    """Store a trained model, and show its hidden layer."""
    estimator._arrays, estimator._dtype = model.arrays(), estimator.dtype
    estimator._weighs_modes = model.weighs_modes
    if chains is None:
        chains = model.data_states[: min(model.data_states.shape[0], N_SHOWN), :]
    estimator.h_samples_ = as_like(chains, like, copy=True)
    estimator._hidden = resolve(estimator.hidden, _HIDDEN_BY_NAME)
    estimator.hidden_ = clone(estimator._hidden)
    if learnt := model.hidden.blocks[0].parameters_:
        own = {name: as_like(x, like, copy=True) for name, x in learnt.items()}
        estimator.hidden_.parameters_ = own


def publish_table(
    estimator: Any, objective: RBMLikelihood, like: Array, **more: Array
) -> None:
    """`keep`, and show the weights in the table's own units, which is for display."""
    model, codec = objective.model, estimator._codec
    keep(estimator, model, objective.hidden_chains(), like)
    shown = codec.shown(model, like) | more
    vars(estimator).update(shown, visible_types_=codec.visible_types(model))
    estimator._fingerprints = {name: fingerprint(x) for name, x in shown.items()}


def table_arrays(estimator: Any) -> dict[str, Array]:
    """The arrays that `publish_table` stored, unless what shows them was edited."""
    for name, published in estimator._fingerprints.items():
        if fingerprint(getattr(estimator, name)) != published:
            raise ValueError(
                f"{name} has been changed, but {type(estimator).__name__} only shows "
                "its model there and cannot take a change from it. Put the array "
                "back or fit again, and edit a copy. BernoulliRBM and "
                "BoltzmannMachine do take such changes."
            )
    return estimator._arrays
