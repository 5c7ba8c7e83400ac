"""Rows that a model draws, as pictures."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_scalar

from skrbm._arrays import to_numpy
from skrbm._random import RandomStateLike, draw_seed
from skrbm.plot import _canvas
from skrbm.plot._canvas import ImageShape

#: The colour of missing values, and of the lines between pictures.
MISSING_COLOR = "lightsteelblue"


class SamplesDisplay(_canvas.Display):
    """Rows as a grid of pictures, with one line for each class if they have labels.

    Parameters
    ----------
    samples : array of shape (n_samples, n_features)
        The rows.
    labels : array of shape (n_samples,), default=None
        The class of each. Lines are in the order in which their labels first appear.
    image_shape : (height, width) or "auto", default="auto"
        How to show a row as a picture. ``"auto"`` is a square.

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The image.
    ax_, figure_ : matplotlib Axes, Figure
        Its axes and figure.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.plot import SamplesDisplay
    >>> rbm = BernoulliRBM(16, n_iter=3).fit(load_digits().data / 16)
    >>> SamplesDisplay.from_estimator(rbm, n_samples=9, n_steps=20).samples.shape
    (9, 64)
    """

    def __init__(
        self,
        samples: np.ndarray,
        *,
        labels: np.ndarray | None = None,
        image_shape: ImageShape = "auto",
    ):
        self.samples = samples
        self.labels = labels
        self.image_shape = image_shape

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        n_samples: int = 64,
        n_steps: int | str = "auto",
        image_shape: ImageShape = "auto",
        random_state: RandomStateLike = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw samples from a fitted model.

        Parameters
        ----------
        estimator : estimator
            A fitted model that has ``sample``.
        n_samples : int, default=64
            The number of pictures. For a classifier it is rounded up, to give every
            class as many.
        n_steps : int or "auto", default="auto"
            Passed to ``sample``.
        image_shape : (height, width) or "auto", default="auto"
            As for the class.
        random_state : int, RandomState, Generator or None, default=None
            Passed to ``sample``.
        ax : matplotlib Axes, default=None
            Where to draw; None makes a new figure.
        **kwargs : dict
            Passed to ``imshow``.

        Returns
        -------
        display : SamplesDisplay
            The samples and their image.
        """
        _canvas.check_model(estimator, "sample")
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        _shape(image_shape, estimator.n_features_in_)
        options, labels = {"n_steps": n_steps, "random_state": random_state}, None
        if is_classifier(estimator):
            classes = to_numpy(estimator.classes_)
            labels = np.repeat(classes, -(-n_samples // len(classes)))
            samples = estimator.sample(len(labels), y=labels, **options)[0]
        else:
            samples = estimator.sample(n_samples, **options)
        display = cls(_pixels(samples), labels=labels, image_shape=image_shape)
        return display.plot(ax=ax, **kwargs)

    def _draw(self, ax: Any, kwargs: dict[str, Any]) -> Any:
        samples = _pixels(self.samples)
        shape = _shape(self.image_shape, samples.shape[1])
        grid, classes = _canvas.in_square(samples), []
        if self.labels is not None:
            labels = np.asarray(self.labels)
            classes = list(dict.fromkeys(labels.tolist()))
            counts = np.array([np.sum(labels == label) for label in classes])
            grid = np.full((len(classes), counts.max(), samples.shape[1]), np.nan)
            for k, count in enumerate(counts):
                grid[k, :count] = samples[labels == classes[k]]
        ax = _canvas.axes(ax)
        self.im_ = _canvas.draw_grid(ax, grid, shape, _style(kwargs), down=classes)
        return ax


class GibbsChainDisplay(_canvas.Display):
    """Gibbs chains as lines of pictures, which show how fast a model mixes.

    Parameters
    ----------
    chains : array of shape (n_chains, n_frames, n_features)
        Each chain's visible states.
    steps : sequence of int
        The number of Gibbs steps before each frame.
    image_shape : (height, width) or "auto", default="auto"
        How to show a row as a picture. ``"auto"`` is a square.

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The image.
    ax_, figure_ : matplotlib Axes, Figure
        Its axes and figure.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.plot import GibbsChainDisplay
    >>> X = load_digits().data / 16
    >>> rbm = BernoulliRBM(16, n_iter=3).fit(X)
    >>> GibbsChainDisplay.from_estimator(rbm, X[:5], steps=[0, 1, 10]).chains.shape
    (5, 3, 64)
    """

    def __init__(
        self,
        chains: np.ndarray,
        steps: Sequence[int],
        *,
        image_shape: ImageShape = "auto",
    ):
        self.chains = chains
        self.steps = steps
        self.image_shape = image_shape

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        *,
        steps: Sequence[int] = (0, 1, 3, 10, 30, 100, 300, 1000),
        image_shape: ImageShape = "auto",
        random_state: RandomStateLike = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Run a chain from each of a few rows, and draw it.

        Parameters
        ----------
        estimator : estimator
            A fitted model that has ``gibbs``.
        X : array-like of shape (n_chains, n_features)
            The rows to start from.
        steps : sequence of int, default=(0, 1, 3, 10, 30, 100, 300, 1000)
            After how many steps to show the chains, in rising order. 0 shows X.
        image_shape : (height, width) or "auto", default="auto"
            As for the class.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new chains.
        ax : matplotlib Axes, default=None
            Where to draw; None makes a new figure.
        **kwargs : dict
            Passed to ``imshow``.

        Returns
        -------
        display : GibbsChainDisplay
            The chains and their image.
        """
        _canvas.check_model(estimator, "gibbs")
        _shape(image_shape, estimator.n_features_in_)
        lengths = np.diff(steps, prepend=0)
        if not len(lengths) or lengths.dtype.kind != "i" or lengths.min() < 0:
            raise ValueError(
                f"steps is {steps!r}. Pass whole numbers from 0 up, in rising order."
            )
        generator, frames = np.random.default_rng(draw_seed(random_state)), []
        names = getattr(estimator, "feature_names_in_", None)
        for length in lengths.tolist():
            if length:
                moved = estimator.gibbs(X, n_steps=length, random_state=generator)
                X = moved if names is None else _named_like(X, moved, names)
            frames.append(_pixels(X))
        display = cls(np.stack(frames, axis=1), steps, image_shape=image_shape)
        return display.plot(ax=ax, **kwargs)

    def _draw(self, ax: Any, kwargs: dict[str, Any]) -> Any:
        chains = np.asarray(self.chains)
        shape = _shape(self.image_shape, chains.shape[2])
        ax, style = _canvas.axes(ax), _style(kwargs)
        self.im_ = _canvas.draw_grid(ax, chains, shape, style, across=self.steps)
        ax.set_xlabel("Gibbs steps")
        return ax


def _style(given: dict[str, Any]) -> dict[str, Any]:
    colors = _canvas.pyplot().get_cmap(given.get("cmap", "gray_r"))
    return given | {"cmap": colors.with_extremes(bad=MISSING_COLOR)}


def _shape(image_shape: ImageShape, width: int) -> tuple[int, int]:
    shape = _canvas.picture_shape(image_shape, width)
    if shape is None:
        raise ValueError(
            f"Rows of {width} columns are not square pictures. Pass image_shape="
            f"(height, width), or (1, {width}) to draw each as a strip."
        )
    return shape


def _named_like(X: Any, rows: Any, names: np.ndarray) -> Any:
    """`rows` with the column names of the frame `X`, which a model warns without."""
    if hasattr(rows, "columns") or not hasattr(X, "columns"):
        return rows
    return type(X)(dict(zip(names, rows.T, strict=True)))


def _pixels(rows: Any) -> np.ndarray:
    rows = rows.toarray() if sparse.issparse(rows) else to_numpy(rows)
    try:
        return rows.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "Rows that hold text cannot be drawn as pictures. Print the model's "
            "sample() as a table instead."
        ) from error
