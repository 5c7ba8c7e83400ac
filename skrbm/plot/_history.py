"""Learning curves."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skrbm.plot import _canvas


class HistoryDisplay(_canvas.Display):
    """One measure of ``history_`` against the epochs.

    Parameters
    ----------
    curves : dict
        From the name of a line to its values, one an epoch.
    measure : str
        What the values are.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The lines.
    ax_, figure_ : matplotlib Axes, Figure
        Their axes and figure.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.plot import HistoryDisplay
    >>> rbm = BernoulliRBM(16, n_iter=3).fit(load_digits().data / 16)
    >>> HistoryDisplay.from_estimator(rbm).measure
    'pseudo_likelihood'
    """

    def __init__(self, curves: Mapping[str, Sequence[Any]], measure: str):
        self.curves = curves
        self.measure = measure

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        measure: str | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the learning curve of a fitted model, or of each of its layers.

        Parameters
        ----------
        estimator : estimator
            A fitted machine or deep network.
        measure : str, default=None
            A key of ``history_``. None is ``"validation_score"`` where every curve
            has it, and otherwise the first that they share.
        name : str, default=None
            The legend's name for this model; None is that of its class.
        ax : matplotlib Axes, default=None
            Where to draw; None makes a new figure. Pass one twice to compare models.
        **kwargs : dict
            Passed to Matplotlib's ``plot``.

        Returns
        -------
        display : HistoryDisplay
            The curves and their lines.
        """
        _canvas.check_model(estimator, "history_", "layers_")
        name = type(estimator).__name__ if name is None else name
        if getattr(estimator, "history_", None) or not hasattr(estimator, "layers_"):
            histories = {name: estimator.history_}
        else:
            layers = enumerate(estimator.layers_)
            histories = {f"{name}, layer {i}": rbm.history_ for i, rbm in layers}
        first, *others = histories.values()
        shared = [key for key in first if all(key in other for other in others)]
        if not shared:
            raise ValueError("The model has run no epochs, and so has no history.")
        if measure is None:
            measure = "validation_score" if "validation_score" in shared else shared[0]
        if measure not in shared:
            raise ValueError(f"{measure!r} was not recorded. Choose one of {shared}.")
        curves = {label: history[measure] for label, history in histories.items()}
        return cls(curves, measure).plot(ax=ax, **kwargs)

    def _draw(self, ax: Any, kwargs: dict[str, Any]) -> Any:
        ax = _canvas.axes(ax)
        self.lines_ = []
        for name, values in self.curves.items():
            style = {"label": str(name), "marker": "o" if len(values) == 1 else ""}
            self.lines_ += ax.plot(np.arange(len(values)) + 1, values, **style | kwargs)
        ax.set_xlabel("epoch")
        ax.set_ylabel(self.measure.replace("_", " "), parse_math=False)
        ax.locator_params(axis="x", integer=True)
        for text in ax.legend().get_texts():
            text.set_parse_math(False)
        return ax
