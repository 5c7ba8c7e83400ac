"""The weights of the hidden units."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from skrbm._arrays import to_numpy
from skrbm.plot import _canvas
from skrbm.plot._canvas import ImageShape

#: The width that a column's name needs, in inches.
NAME_WIDTH = 0.13


class FiltersDisplay(_canvas.Display):
    """The weights of hidden units, as pictures or as a heat map.

    Red is positive and blue is negative, on one scale for all the units.

    Parameters
    ----------
    filters : array of shape (n_filters, n_visible)
        One hidden unit's weights a row.
    image_shape : (height, width), "auto" or None, default="auto"
        How to show a row as a picture; None gives a heat map. ``"auto"`` is a square
        if the width is one, from 5 by 5 up.
    feature_names : sequence of str, default=None
        Labels for the columns of a heat map. A narrow one shows as many as fit.

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The image, which ``figure_.colorbar`` takes.
    ax_, figure_ : matplotlib Axes, Figure
        Its axes and figure.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.plot import FiltersDisplay
    >>> rbm = BernoulliRBM(16, n_iter=3).fit(load_digits().data / 16)
    >>> FiltersDisplay.from_estimator(rbm).filters.shape
    (16, 64)
    """

    def __init__(
        self,
        filters: np.ndarray,
        *,
        image_shape: ImageShape = "auto",
        feature_names: Sequence[str] | None = None,
    ):
        self.filters = filters
        self.image_shape = image_shape
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        n_filters: int = 64,
        layer: int = 0,
        image_shape: ImageShape = "auto",
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the hidden units of a fitted model that have the largest weights.

        Parameters
        ----------
        estimator : estimator
            A fitted machine or deep network.
        n_filters : int, default=64
            The most units to show.
        layer : int, default=0
            Which hidden layer of a deep network. A higher unit is shown as the
            weighted sum of the filters below it.
        image_shape : (height, width), "auto" or None, default="auto"
            As for the class. A heat map shows a real column's weights in standard
            deviations of its noise, so that columns in any units compare.
        ax : matplotlib Axes, default=None
            Where to draw; None makes a new figure.
        **kwargs : dict
            Passed to ``imshow``.

        Returns
        -------
        display : FiltersDisplay
            The filters and their image.
        """
        _canvas.check_model(estimator, "components_", "layers_", "coefs_")
        layers = getattr(estimator, "layers_", [estimator])
        if hasattr(layers[0], "components_"):
            weights = [to_numpy(own.components_) for own in layers]
        else:
            weights = [own.T for own in estimator.coefs_]
        check_scalar(n_filters, "n_filters", Integral, min_val=1)
        check_scalar(layer, "layer", Integral, min_val=0, max_val=len(weights) - 1)
        filters = weights[0].astype(float)
        names, is_real = _visible_units(estimator)
        if image_shape == "auto" and len(names) != estimator.n_features_in_:
            image_shape = None  # Categories are not pixels.
        if _canvas.picture_shape(image_shape, len(names)) is None and is_real.any():
            filters[:, is_real] /= np.sqrt(to_numpy(layers[0].variance_))
        for above in weights[1 : layer + 1]:
            filters = above @ filters
        if not len(filters):
            raise ValueError(
                "The model has no hidden units, and so no filters. Draw its "
                "visible_couplings_ with imshow."
            )
        largest = np.argsort(-np.linalg.norm(filters, axis=1), kind="stable")
        display = cls(
            filters[largest[:n_filters]], image_shape=image_shape, feature_names=names
        )
        return display.plot(ax=ax, **kwargs)

    def _draw(self, ax: Any, kwargs: dict[str, Any]) -> Any:
        filters, names = np.asarray(self.filters), self.feature_names
        shape = _canvas.picture_shape(self.image_shape, filters.shape[1])
        ax = _canvas.axes(ax)
        # A few large weights would leave all the others pale.
        limit = np.quantile(np.abs(filters), 0.995) or np.abs(filters).max() or 1.0
        limits = {} if "norm" in kwargs else {"vmin": -limit, "vmax": limit}
        style = {"cmap": "RdBu_r"} | limits | kwargs
        if shape is not None:
            self.im_ = _canvas.draw_grid(ax, _canvas.in_square(filters), shape, style)
        else:
            style = {"aspect": "auto", "interpolation": "nearest"} | style
            self.im_ = ax.imshow(filters, **style)
            ax.set(ylabel="hidden units", yticks=[])
            if names is not None:
                room = ax.bbox.width / ax.figure.dpi / NAME_WIDTH
                places = range(0, len(names), math.ceil(len(names) / room))
                shown = [names[j] for j in places]
                _canvas.label_ticks(ax.xaxis, places, shown, rotation=90)
        return ax


def _visible_units(estimator: BaseEstimator) -> tuple[list[str], np.ndarray]:
    """Each visible unit's name, and whether it is real-valued."""
    width = estimator.n_features_in_
    columns = getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(width)])
    categories = list(getattr(estimator, "categories_", [None] * width))
    for j, bins in getattr(getattr(estimator, "_codec", None), "bins", {}).items():
        categories[j] = [f"{mean:.4g}" for mean in bins["means"]]
    kinds = list(getattr(estimator, "visible_types_", {}).values()) or [None] * width
    units = [
        (name, kind == "gaussian" or getattr(kind, "_is_real", False))
        for column, labels, kind in zip(columns, categories, kinds, strict=True)
        for name in ([column] if labels is None else [f"{column}={x}" for x in labels])
    ]
    return [name for name, _ in units], np.array([is_real for _, is_real in units])
