"""From a `BoltzmannMachine`'s parameters to what it trains, and where that starts."""

import copy
from dataclasses import replace
from typing import Any, cast

from skrbm._arrays import Array
from skrbm._estimators.fitting import choose_settings
from skrbm._inference import enumeration, posterior
from skrbm._models.general import GeneralMachine
from skrbm._objectives.coupling_prior import CouplingPrior
from skrbm._objectives.general import GeneralLikelihood, PseudoLikelihood
from skrbm._rows import Data, Dataset
from skrbm._training.loop import train
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState
from skrbm.algorithms import Algorithm, ExactGradient

#: A clamped chain starts afresh at each update, so it gets at least this many sweeps.
MIN_CLAMPED_SWEEPS = 5
#: The parameters with which a fit first maximises the pseudo-likelihood.
_START = {
    "n_components": 0,
    "connectivity": None,
    "algorithm": "pl",
    "optimizer": "adam",
    "schedule": "linear",
    "centering": True,
    "early_stopping": False,
    "momentum": 0,
} | dict.fromkeys(["learning_rate", "batch_size", "n_iter"], "auto")


def objective_of(
    machine: Any, model: GeneralMachine, data: Dataset, settings: Settings, is_new: bool
) -> GeneralLikelihood:
    """For the `machine`'s blank `model`, or for a copy of its fitted one."""
    is_pseudo, algorithm = (
        machine.algorithm == "pl",
        _algorithm(machine, model, settings),
    )
    first, precisions, n_rows = None, None, len(data.rows)
    if not is_new and "precisions" in machine._arrays:
        precisions = machine._arrays["precisions"]
        n_rows += int(machine._arrays["n_rows"][0]) * settings.streaming
    is_whole_fit = settings.n_iter and not settings.streaming
    if is_new and is_whole_fit and not is_pseudo and _uses_pseudo_likelihood(machine):
        start = _start(machine, model, cast(Data, data))
        first, precisions = start.model, start.prior and start.prior.precisions
    measures = is_pseudo and not settings.streaming
    has_one = _takes_prior(machine) and (measures or precisions is not None)
    fields: dict[str, Any] = {
        "model": model,
        "algorithm": algorithm,
        "n_gibbs_steps": settings.n_gibbs_steps,
        "centering": machine.centering,
        "is_new": is_new,
        "n_clamped_steps": max(settings.n_gibbs_steps, MIN_CLAMPED_SWEEPS),
        "n_hidden": int(machine.n_components),
        "first": first,
        "prior": CouplingPrior(model, n_rows, precisions) if has_one else None,
    }
    if is_pseudo:
        return PseudoLikelihood(**fields, measures_prior=measures)
    return GeneralLikelihood(**fields, is_exact=isinstance(algorithm, ExactGradient))


def has_prior(machine: Any) -> bool:
    """Whether the `machine`'s next fit has a measured prior."""
    if machine.__sklearn_is_fitted__():
        return _takes_prior(machine) and "precisions" in machine._arrays
    return _takes_prior(machine) and _uses_pseudo_likelihood(machine)


def _uses_pseudo_likelihood(machine: Any) -> bool:
    """An automatic rate is slow enough for the chains, and could not go far from 0."""
    return machine.algorithm in ("auto", "pl") or machine.learning_rate == "auto"


def _takes_prior(machine: Any) -> bool:
    """Hidden units need couplings that offset their own, which it would remove."""
    return machine.weight_decay == "auto" and not machine.n_components


def _algorithm(machine: Any, model: GeneralMachine, settings: Settings) -> Algorithm:
    algorithm = ExactGradient() if machine.algorithm_ == "exact" else settings.algorithm
    if isinstance(algorithm, ExactGradient):
        cure = 'Use algorithm="pcd", or fewer columns and hidden units.'
        n_bits = model.visible.n_bits()
        enumeration.check_enumerable(n_bits, cure, posterior.MAX_UNKNOWN)
    if algorithm._can_jump and algorithm.get_params()["jumps"] is True:
        raise ValueError('Jumps need the two layers of an RBM. Leave jumps at "auto".')
    return algorithm._without_last_stage() if machine.algorithm == "pcd" else algorithm


def _start(machine: Any, model: GeneralMachine, data: Data) -> GeneralLikelihood:
    """The pseudo-likelihood fit of the `model`'s observed units."""
    n, own = (
        data.width - int(machine.n_components),
        copy.copy(machine).set_params(**_START),
    )

    def observed(rows: Array) -> Array:
        return data.states(rows)[:, :n]

    seen = replace(data, width=n, states=observed, validation=None)
    settings = choose_settings(own, seen, streaming=False)[0]
    objective = own._objective(seen, settings, model.visible.bias, resuming=False)
    if (mask := model.coupling.mask) is not None:
        objective.model.coupling.connect(mask[:n, :n])
    train(objective, seen, settings, TrainingState(machine._seed))
    return objective
