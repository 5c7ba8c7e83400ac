"""What the estimators share that put a `MixedRBM`, given as a template, to one use."""

from typing import Any, ClassVar

from sklearn.utils import Tags

from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.parameters import COMMON, RESTRICTED, TABLE, Constraints
from skrbm._estimators.templates import HoldsTemplate

#: The number of hidden units if the parameter ``rbm`` is None.
N_COMPONENTS = 128


class Wrapper(HoldsTemplate):
    """Base class of `RBMSynthesizer` and `RBMOutlierDetector`."""

    _parameter_constraints: ClassVar[Constraints] = {
        **COMMON,
        **{name: TABLE[name] for name in ("visible_types", "numeric_type")},
        "rbm": [DensityRBM, None],
    }
    rbm_: MixedRBM

    def _default_template(self) -> MixedRBM:
        return MixedRBM(N_COMPONENTS)

    def _new_rbm(self, visible_types: Any) -> MixedRBM:
        """An unfitted model with the template's size and training settings."""
        template = self._template_settings()
        settings = {name: template[name] for name in RESTRICTED}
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
