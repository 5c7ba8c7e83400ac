"""The parameter ``rbm``: an unfitted RBM whose settings an estimator trains with."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

from sklearn.base import clone

from skrbm._estimators.base import Storable
from skrbm._estimators.rbm import OneRBM
from skrbm._training.auto import named_optimizer


class HoldsTemplate(Storable, metaclass=ABCMeta):
    """Base class of the deep belief networks, the synthesizer and the detector."""

    rbm: OneRBM | None

    @abstractmethod
    def _default_template(self) -> OneRBM:
        """The template to use where ``rbm`` is None."""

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
            params["rbm"] = self._default_template()
        return super().set_params(**params)

    def _template_settings(self) -> dict[str, Any]:
        """Copies of the template's parameters, for a model of another class."""
        template = self._default_template() if self.rbm is None else clone(self.rbm)
        settings = template.get_params(deep=False)
        if settings.get("connectivity") is not None:
            raise ValueError(
                f"The template rbm has a connectivity, but {type(self).__name__} takes "
                "only its training settings. Leave it out."
            )
        # A rate that was given for SGD would ruin a model whose default is Adam.
        if template.learning_rate != "auto":
            settings["optimizer"] = named_optimizer(template)
        return settings
