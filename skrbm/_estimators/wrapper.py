"""What the estimators share that put a `MixedRBM`, given as a template, to one use."""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags

from skrbm._compat import AutoRequestMixin, CallbackSupportMixin
from skrbm._estimators.base import Estimator, restore, stored_state
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.parameters import COMMON, RESTRICTED, TABLE, Constraints
from skrbm._training.auto import named_optimizer

#: The hidden units without a template.
N_COMPONENTS = 128


class Wrapper(CallbackSupportMixin, AutoRequestMixin, BaseEstimator):
    """Base class of `RBMSynthesizer` and `RBMOutlierDetector`."""

    _parameter_constraints: ClassVar[Constraints] = {
        **COMMON,
        **{name: TABLE[name] for name in ("visible_types", "numeric_type")},
        "rbm": [DensityRBM, None],
    }
    rbm_: MixedRBM

    _store, _forget, _stream = Estimator._store, Estimator._forget, Estimator._stream
    __getstate__, __setstate__ = stored_state, restore

    def set_params(self, **params: Any) -> Self:
        """Set parameters. One such as ``rbm__n_iter`` makes a template if need be.

        Parameters
        ----------
        **params : dict
            The parameters, by name.

        Returns
        -------
        self : object
            The estimator.
        """
        is_nested = any(name.startswith("rbm__") for name in params)
        if is_nested and params.get("rbm", self.rbm) is None:
            params["rbm"] = MixedRBM(N_COMPONENTS)
        return super().set_params(**params)

    def _new_rbm(self, visible_types: Any) -> MixedRBM:
        """An unfitted model with the template's size and training settings."""
        template = MixedRBM(N_COMPONENTS) if self.rbm is None else clone(self.rbm)
        settings = {name: getattr(template, name) for name in RESTRICTED}
        if template.learning_rate != "auto":  # SGD's would ruin a model in Adam.
            settings["optimizer"] = named_optimizer(template)
        # These uses ask for p(x) near the rows, which short chains from them teach
        # with least noise. They do not teach log Z, so held-out scores would mislead.
        chosen = {"algorithm": "cd", "early_stopping": False}
        settings |= {k: x for k, x in chosen.items() if settings[k] == "auto"}
        settings |= {"verbose": self.verbose, "random_state": self._seed % 2**32}
        return MixedRBM(
            visible_types=visible_types, numeric_type=self.numeric_type, **settings
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rbm_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
