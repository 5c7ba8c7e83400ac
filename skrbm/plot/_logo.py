"""One hidden unit's weights on categories, as a sequence logo."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from skrbm._arrays import to_numpy
from skrbm.plot import _canvas

#: A letter's width, as a share of the distance between two sites.
WIDTH = 0.9
#: A letter is not drawn if its height is under this share of the tallest one's.
MIN_HEIGHT = 0.005


class LogoDisplay(_canvas.Display):
    """A hidden unit's weights as stacks of letters, one stack a column.

    A letter's height is the size of its weight. Those above the line turn the unit on,
    and those below it off. The largest are outermost.

    Parameters
    ----------
    weights : array of shape (n_sites, n_letters)
        The weight of each letter at each site.
    letters : sequence of shape (n_letters,)
        What to draw for each, such as ``"ACGT"``.

    Attributes
    ----------
    patches_ : dict of matplotlib PathPatch
        Each drawn letter, by its pair of indices in ``weights``.
    ax_, figure_ : matplotlib Axes, Figure
        Their axes and figure.

    References
    ----------
    J. Tubiana, S. Cocco and R. Monasson (2019). Learning protein constitutive motifs
    from sequence data. eLife 8, e39397.

    Examples
    --------
    >>> from skrbm import CategoricalRBM
    >>> from skrbm.plot import LogoDisplay
    >>> X = [list(row) for row in ["GATC", "GTAC"] * 50]
    >>> display = LogoDisplay.from_estimator(CategoricalRBM(2, n_iter=5).fit(X))
    >>> display.letters, display.weights.shape
    (['G', 'A', 'T', 'C'], (4, 4))
    """

    def __init__(self, weights: np.ndarray, letters: Sequence[Any]):
        self.weights = weights
        self.letters = letters

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        unit: int | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a hidden unit of a fitted model, with each column's weights centred.

        Parameters
        ----------
        estimator : estimator
            A fitted machine whose columns are all categories.
        unit : int, default=None
            Which hidden unit; None takes the one with the largest weights.
        ax : matplotlib Axes, default=None
            Where to draw; None makes a new figure.
        **kwargs : dict
            Passed to ``PathPatch``.

        Returns
        -------
        display : LogoDisplay
            The weights and their letters.
        """
        _canvas.check_model(estimator, "components_")
        categories = getattr(estimator, "categories_", [None])
        if any(labels is None for labels in categories):
            raise ValueError(
                "A logo needs a model whose columns are all categories. Fit a "
                "CategoricalRBM, or draw this one with FiltersDisplay."
            )
        if not estimator.components_.shape[0]:
            raise ValueError("The model has no hidden units. Raise n_components.")
        ends = np.cumsum([len(labels) for labels in categories])[:-1]
        sites = np.split(to_numpy(estimator.components_).astype(float), ends, axis=1)
        sites = [x - x.mean(axis=1, keepdims=True) for x in sites]
        if unit is None:
            unit = int(np.linalg.norm(np.hstack(sites), axis=1).argmax())
        check_scalar(unit, "unit", Integral, min_val=0, max_val=len(sites[0]) - 1)
        labels = [np.asarray(own).tolist() for own in categories]
        letters = dict.fromkeys(x for own in labels for x in own)
        places = {letter: k for k, letter in enumerate(letters)}
        weights = np.zeros((len(sites), len(places)))
        for row, site, own in zip(weights, sites, labels, strict=True):
            row[[places[x] for x in own]] = site[unit]
        return cls(weights, list(places)).plot(ax=ax, **kwargs)

    def _draw(self, ax: Any, kwargs: dict[str, Any]) -> Any:
        weights = np.asarray(self.weights, dtype=float)
        if weights.shape[1:] != (len(self.letters),) or not np.isfinite(weights).all():
            raise ValueError(
                f"weights has the shape {weights.shape}, and there are "
                f"{len(self.letters)} letters. Pass a finite weight for each letter at "
                "each site."
            )
        ax, colors = _canvas.axes(ax), _canvas.pyplot().colormaps["tab20"].colors
        from matplotlib.patches import PathPatch
        from matplotlib.transforms import Affine2D

        colors, glyphs = colors[::2] + colors[1::2], [*map(_glyph, self.letters)]
        least, ends = MIN_HEIGHT * np.abs(weights).max(), np.zeros((len(weights), 2))
        self.patches_ = {}
        for site, row in enumerate(weights):
            for k in np.argsort(np.abs(row)).tolist():
                start = ends[site, side := int(row[k] > 0)]
                ends[site, side] += row[k]
                if abs(row[k]) > least:
                    box = Affine2D().scale(WIDTH, abs(row[k]))
                    box.translate(site - WIDTH / 2, start + min(row[k], 0))
                    style = {"color": colors[k % len(colors)], "lw": 0} | kwargs
                    patch = PathPatch(glyphs[k].transformed(box), **style)
                    self.patches_[site, k] = ax.add_artist(patch)
        ax.update_datalim([(-0.5, ends.min()), (len(weights) - 0.5, ends.max())])
        ax.autoscale_view()
        ax.axhline(0, color="black", linewidth=0.5)
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="site", ylabel="weight")
        return ax


def _glyph(letter: Any) -> Any:
    """Its outline, stretched over the unit square. A blank is drawn as an open box."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.path import Path
    from matplotlib.textpath import text_to_path
    from matplotlib.transforms import BboxTransformFrom

    # Unlike TextPath, this takes no "$" for the start of a formula.
    text, font = " ".join(str(letter).split()) or "␣", FontProperties(weight="bold")
    vertices, codes = text_to_path.get_text_path(font, text)
    path = Path(vertices, codes)
    return path.transformed(BboxTransformFrom(path.get_extents()))
