"""What the displays share: Matplotlib, checks, and pictures laid out in a grid."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

ImageShape: TypeAlias = tuple[int, int] | str | None

#: Narrower tables are not taken for pictures, even if their width is a square.
MIN_PIXELS = 25


def pyplot() -> Any:
    """Matplotlib's interface, or an error that says how to get it."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'skrbm.plot needs Matplotlib. Install it with pip install "skrbm[plot]".'
        ) from error
    return pyplot


class Display(ABC):
    """Base class of the displays."""

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; None makes a new figure.
        **kwargs : dict
            Passed to Matplotlib's ``imshow``, for curves to its ``plot``, and for
            letters to its ``PathPatch``.

        Returns
        -------
        display : object
            This display.
        """
        self.ax_ = self._draw(ax, kwargs)
        self.figure_ = self.ax_.figure
        return self

    @abstractmethod
    def _draw(self, ax: Any, kwargs: dict[str, Any]) -> Any:
        """Check what is to be drawn, draw it on ``axes(ax)``, and return those."""


def axes(ax: Any) -> Any:
    """`ax`, or the axes of a new figure."""
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def check_model(estimator: BaseEstimator, *wanted: str) -> None:
    """Fail before any slow work, unless `estimator` has one of these attributes."""
    pyplot()
    check_is_fitted(estimator)
    if "sample" in wanted and hasattr(estimator, "target_types_"):
        raise TypeError(
            f"{type(estimator).__name__} draws targets for given inputs, not rows. "
            "Plot what its sample(X) returns."
        )
    if not any(hasattr(estimator, name) for name in wanted):
        raise TypeError(
            f"{type(estimator).__name__} has no {wanted[0]} to draw. Pass the machine "
            "itself: a pipeline's step, an imputer's rbm_ or a network's layer."
        )


def picture_shape(image_shape: ImageShape, width: int) -> tuple[int, int] | None:
    """The shape to show a row of this width in, or None if it is not a picture."""
    if isinstance(image_shape, str) and image_shape == "auto":
        side = math.isqrt(width)
        return (side, side) if side**2 == width >= MIN_PIXELS else None
    if image_shape is None:
        return None
    shape: Any = image_shape
    if np.shape(shape) != (2,) or min(shape) < 1 or shape[0] * shape[1] != width:
        raise ValueError(
            f"image_shape is {image_shape!r}, but there are {width} columns. Pass a "
            "height and a width with that product, or None."
        )
    return shape[0], shape[1]


def in_square(rows: np.ndarray) -> np.ndarray:
    """`rows` as a grid (down, across, width) that is about square, filled with NaN."""
    across = math.ceil(math.sqrt(len(rows)))
    padding = [(0, -len(rows) % across), (0, 0)]
    padded = np.pad(rows.astype(float), padding, constant_values=np.nan)
    return padded.reshape(-1, across, rows.shape[1])


def draw_grid(
    ax: Any,
    grid: np.ndarray,
    shape: tuple[int, int],
    style: dict[str, Any],
    down: Sequence[Any] = (),
    across: Sequence[Any] = (),
) -> Any:
    """Draw a grid of rows as one image, with labels `down` its side and `across`."""
    tiles = grid.astype(float).reshape(*grid.shape[:2], *shape)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    image = np.block([list(row) for row in tiles])[:-1, :-1]
    for axis, labels, size in zip(
        (ax.yaxis, ax.xaxis), (down, across), shape, strict=True
    ):
        label_ticks(axis, np.arange(len(labels)) * (size + 1) + (size - 1) / 2, labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax.imshow(image, **{"interpolation": "nearest"} | style)


def label_ticks(axis: Any, places: Any, labels: Sequence[Any], **style: Any) -> None:
    """Set ticks whose labels are the user's text, so that "$" starts no formula."""
    axis.set_ticks(places, [str(x) for x in labels], parse_math=False, **style)
