"""The general Boltzmann machine."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from skrbm._arrays import HOST, Array, as_like, float_like, padded, zeros
from skrbm._columns.bits import BitCodec, is_outside, value_range
from skrbm._columns.kinds import BERNOULLI, CATEGORICAL, given_types
from skrbm._columns.numbers import are_codes
from skrbm._columns.reading import read_table
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.checks import host_weights
from skrbm._estimators.connectivity import general_mask
from skrbm._estimators.density import Density
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.general_objective import has_prior, objective_of
from skrbm._estimators.parameters import CHAINS, MASKED, TABLE, TRAINING, Constraints
from skrbm._estimators.potts import by_unit, from_spins
from skrbm._estimators.reading import read_bits
from skrbm._inference import posterior
from skrbm._inference.known_states import explored
from skrbm._models.general import GeneralMachine
from skrbm._models.layer import UnitTypes, slices
from skrbm._objectives.general import GeneralLikelihood
from skrbm._random import RandomStateLike
from skrbm._rows import Data, Dataset, Rows
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState
from skrbm.algorithms import _BY_NAME, Algorithm
from skrbm.optimizers import Optimizer


class _BitsUnlessLearnt:
    """The codec of a machine that has not stored a table's own."""

    def __get__(self, machine: Any, owner: type | None = None) -> BitCodec:
        return machine and BitCodec(machine.n_features_in_, machine._has_spins)


@shared_docstring
class BoltzmannMachine(Density):
    """Boltzmann machine for bits and categories, with connections inside each layer.

    With no hidden units it is an Ising model, or stochastic Hopfield network, and with
    categories a Potts model. A row's hidden units and missing values are summed out
    exactly if they have at most 2**20 states together, and otherwise mode by mode.
    A column of bits has one unit, and any other a unit a category. It runs on NumPy.
    After a fit to spins of -1 and +1, the methods take and give spins, while the
    fitted arrays are still those of bits, in which -1 is 0.

    Parameters
    ----------
    n_components : int, default=16
        The number of hidden units, which may be 0.
    visible_types : {"auto", "bernoulli", "categorical"} or dict, default="auto"
        The kind of the columns, or a dict from some (names or positions) to theirs.
        ``"auto"`` makes text and category dtypes categorical, unless all of those
        hold bits or spins. Whole numbers beyond 0 and 1 are codes of categories too,
        and other numbers are bits or their probabilities.
    connectivity : {array-like, sparse matrix}, default=None
        Which couplings may be nonzero, as on a lattice: a symmetric matrix of columns
        by columns, or of the shape of ``visible_couplings_``. Its diagonal is ignored.
        With ``n_components`` further rows and columns, it also covers the hidden units.
    algorithm : str or algorithm instance, default="auto"
        ``"exact"`` sums over every state, of at most 2**20 in all. ``"pl"`` maximises
        the pseudo-likelihood, which needs no free chains. ``"cd"``, ``"pcd"``, ``"pt"``
        and instances are as in :class:`BernoulliRBM`, with one column or hidden unit
        drawn at a time. ``"auto"`` is exact for at most 2**12 states, and otherwise
        has persistent chains. A new ``fit`` starts from the pseudo-likelihood's,
        unless it is given both an algorithm and a ``learning_rate``.
    weight_decay : float or "auto", default="auto"
        The strength of the penalty ``weight_decay * sum(weights**2) / 2`` a row. With
        ``"auto"`` and no hidden units, the pseudo-likelihood also measures a penalty
        for each pair of columns, which spares strong couplings and shrinks weak ones.
    n_gibbs_steps : int or "auto", default="auto"
        The number of sweeps an update. Clamped chains take at least 5.
    early_stopping : bool or "auto", default=False
        Whether to hold rows out, stop when their likelihood no longer improves, and
        keep the best epoch. ``"auto"`` is as in :class:`BernoulliRBM`.
    {parameters}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_units)
        The weights between the layers.
    visible_couplings_ : ndarray of shape (n_units, n_units)
        The weights between visible units, in the order of the columns and their
        categories: symmetric, and zero within a column.
    hidden_couplings_ : ndarray of shape (n_components, n_components)
        The same for the hidden units.
    intercept_visible_ : ndarray of shape (n_units,)
        The biases of the visible units.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases of the hidden units.
    visible_types_ : dict
        The kind of each column, if any is categorical.
    categories_ : list of (ndarray or None)
        The categories of each column, if any has some.
    algorithm_ : str or algorithm instance
        The algorithm that was used.
    history_ : dict of lists
        An entry an epoch of ``"learning_rate"``, ``"moment_error"`` (the root mean
        square gradient) and, under early stopping, ``"validation_score"``.
    {training common}

    References
    ----------
    D. Ackley, G. Hinton and T. Sejnowski (1985). A learning algorithm for Boltzmann
    machines. Cognitive Science 9(1).

    E. Aurell and M. Ekeberg (2012). Inverse Ising inference using all the data.
    Physical Review Letters 108(9).

    M. Figliuzzi, P. Barrat-Charlaix and M. Weigt (2018). How pairwise coevolutionary
    models capture the collective residue variability in proteins? Molecular Biology and
    Evolution 35(4).

    Examples
    --------
    >>> from skrbm import BoltzmannMachine
    >>> patterns = [[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1, 0, 1]]
    >>> hopfield = BoltzmannMachine(0, random_state=0).fit(patterns)
    >>> hopfield.recall([[1, 0, 1, 1, 0, 0, 0, 0]])
    array([[1., 1., 1., 1., 0., 0., 0., 0.]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **TRAINING,
        **CHAINS,
        "n_components": [Interval(Integral, 0, None, closed="left")],
        "visible_types": [StrOptions({"auto", BERNOULLI, CATEGORICAL}), Mapping],
        "categories": TABLE["categories"],
        **MASKED,
        "algorithm": [StrOptions({*_BY_NAME, "pl"}), Algorithm],
    }
    _auto_rule = staticmethod(auto.general)

    def __init__(
        self,
        n_components: int = 16,
        *,
        visible_types: str | Mapping[Any, str] = "auto",
        categories: Any = "auto",
        connectivity: Any = None,
        algorithm: str | Algorithm = "auto",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        l1_penalty: float = 0.0,
        schedule: str = "linear",
        centering: bool = True,
        early_stopping: bool | str = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @classmethod
    def from_parameters(
        cls,
        visible_couplings: Any,
        intercept_visible: Any,
        *,
        categories: Any = "auto",
        spins: bool = False,
    ) -> Self:
        """Make a fitted Ising or Potts model, with no hidden units, from its arrays.

        log p is the sum of the intercepts of the units that are on, and of the
        couplings of each pair of them, less log Z.

        Parameters
        ----------
        visible_couplings : {array-like, sparse matrix}
            Of shape (n_units, n_units), as ``visible_couplings_``. For a Potts model it
            may be (n_features, n_features, n_states, n_states), as
            :func:`~skrbm.diagnostics.effective_couplings` gives it.
        intercept_visible : array-like
            Of shape (n_units,), or with such couplings (n_features, n_states).
        categories : "auto" or list of lists, default="auto"
            Each column's categories. ``"auto"`` means bits if the couplings have two
            axes, and whole numbers from 0 if they have four.
        spins : bool, default=False
            Whether the arrays are J and h of spins s of -1 and +1, with the energy
            ``-sum(J[i, j] * s[i] * s[j] for i < j) - h @ s``. J is symmetric, or
            gives each pair once, and h may be one number. The model's rows are spins.

        Returns
        -------
        machine : BoltzmannMachine
            A model with copies of the arrays, which ``partial_fit`` can train further.

        Examples
        --------
        >>> import numpy as np
        >>> from skrbm import BoltzmannMachine
        >>> couplings = np.zeros((2, 2, 3, 3))
        >>> couplings[0, 1] = couplings[1, 0] = 2 * np.eye(3)  # The two tend to agree.
        >>> potts = BoltzmannMachine.from_parameters(
        ...     couplings, np.zeros((2, 3)), categories=[list("ACG")] * 2
        ... )
        >>> potts.impute([["G", None]])
        array([['G', 'G']], dtype=object)
        >>> ising = BoltzmannMachine.from_parameters([[0, 5], [0, 0]], 5, spins=True)
        >>> ising.sample(1, random_state=0)
        array([[1., 1.]])
        """
        if spins:
            if not isinstance(categories, str):
                raise ValueError("Spins have no categories. Leave one of the two out.")
            visible_couplings, intercept_visible = from_spins(
                visible_couplings, intercept_visible
            )
        weights, bias, categories = by_unit(
            visible_couplings, intercept_visible, categories
        )
        new = cls(0, categories=categories)._forget()
        new._cache, new._seed, new._arrays = {}, 0, {}
        new._state, new.history_ = TrainingState(new._seed), {}
        row = (
            [c[0] for c in categories]
            if categories != "auto"
            else [-int(spins)] * len(bias)
        )
        new._read([row], True)
        new._show(weights, bias, weights)
        new._keep(explored(new._model(HOST)), weights)
        return new

    @on_a_snapshot
    def recall(self, X: Any) -> Any:
        """Restore the stored pattern that each row is a corrupted copy of.

        This is the descent at zero temperature: change the cell or hidden unit that
        lowers the energy most, until none does. Unknown ones start at their likeliest.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The cues, which may have missing values.

        Returns
        -------
        patterns : ndarray of shape (n_samples, n_features)
            The visible cells of a local minimum of the energy.

        References
        ----------
        J. Hopfield (1982). Neural networks and physical systems with emergent
        collective computational abilities. PNAS 79(8).
        """

        def descend(model: GeneralMachine, v: np.ndarray) -> np.ndarray:
            return self._codec.numbers(model.descend(posterior.means(model, v)[0]))

        values = self._values(X, "recall")
        return self._codec.table(self._map(values, descend), float_like(values))

    def _energy(self, values: Array, H: Array) -> Array:
        joint = np.hstack(
            [self._states(values, HOST)(np.arange(len(H))), H], dtype=float
        )
        return as_like(posterior.free_energy(self._model(HOST), joint), H)

    # Its states are the columns' units, and then a NaN for each hidden unit.

    _codec: Any = _BitsUnlessLearnt()
    _has_spins, _finds_spins = False, True

    def _column_choices(self) -> tuple[Any, Any, str]:
        return self.visible_types, self.categories, CATEGORICAL

    def _read(
        self, X: Any, reset: bool, sample_weight: Any = None, method: str = "fit"
    ) -> Array:
        if not (
            self._has_categories(X, sample_weight) if reset else "_codec" in vars(self)
        ):
            return read_bits(self, X, reset)
        return super()._read(X, reset, sample_weight, method)

    def _has_categories(self, X: Any, sample_weight: Any) -> bool:
        is_open = self.visible_types == "auto" and isinstance(self.categories, str)
        if is_open and sparse.issparse(X) and not is_outside(*value_range(X.tocsr())):
            return False  # It may be too wide to read by columns.
        table = read_table(X)
        kinds = given_types(table, self.visible_types)
        for j, kind in kinds.items():
            if kind not in (BERNOULLI, CATEGORICAL):
                raise ValueError(
                    f"visible_types gives column {table.names[j]!r} the kind {kind!r}, "
                    'but a BoltzmannMachine has only "bernoulli" and "categorical". '
                    "Bin the column first, or use MixedRBM."
                )
        open_columns = set(range(table.shape[1])) - kinds.keys()
        labels = {x for j in open_columns for x in table.labels(j) or []}
        is_asked = CATEGORICAL in kinds.values() or not isinstance(self.categories, str)
        if is_asked or not (labels <= {0, 1} or labels <= {-1, 1}):
            return True
        numeric = [j for j in sorted(open_columns) if table.labels(j) is None]
        rows = np.flatnonzero(host_weights(sample_weight, table.shape[0]))
        return bool(numeric and are_codes(table, numeric, rows).any())

    def _unit_types(self) -> UnitTypes:
        return self._codec.unit_types() if "_codec" in vars(self) else ()

    def _places(self, n_units: int) -> np.ndarray:
        """Where the model has each unit that is shown: a table's bits come first."""
        places = np.arange(n_units)
        if "_codec" in vars(self):
            places[: self._codec.n_units] = self._codec.unit_order()
        return places

    def _data(self, values: Array, rows: Rows) -> Data:
        bits = super()._data(values, rows)
        width = bits.width + int(self.n_components)
        return replace(
            bits, width=width, states=lambda i: padded(bits.states(i), width)
        )

    def _map(
        self, values: Array, function: Callable[..., Array], like: Array = None
    ) -> Array:
        """Always in float64, which the exact sums need."""
        width = self._width()
        result = super()._map(values, lambda m, v: function(m, padded(v, width)), HOST)
        return as_like(result, float_like(values))

    def _width(self) -> int:
        return sum(self.components_.shape)

    def _working_like(self) -> Array:
        return HOST

    # What `fit` asks for

    def _structure(self) -> Iterator[tuple[str, str]]:
        yield (
            f"{self._n_features_out} hidden units",
            f"{self.n_components} hidden units",
        )

    def _objective(
        self, data: Dataset, settings: Settings, like: Array, resuming: bool
    ) -> GeneralLikelihood:
        n_units, n_hidden, name = data.width, int(self.n_components), self.algorithm
        sizes = n_units - n_hidden, n_hidden, settings.batch_size
        refuse_oversized(*sizes, like, n_weights=n_units**2)
        blank = {} if resuming else {"weights": zeros((n_units, n_units), like)}
        model = GeneralMachine.of(
            blank or self._model_arrays(), like, resuming or None, self._unit_types()
        )
        model.coupling.connect(general_mask(self, n_hidden))
        n_bits = model.visible.n_bits()
        self.algorithm_ = auto.general_algorithm(n_bits) if name == "auto" else name
        return objective_of(self, model, data, settings, is_new=not resuming)

    #: For the rule that chooses the settings.
    _has_prior = property(has_prior)

    def _publish(self, objective: GeneralLikelihood, like: Array) -> None:
        self._keep(objective.model, like)
        if prior := objective.prior:
            self._arrays["precisions"] = prior.precisions
            self._arrays["n_rows"] = np.array([prior.n_rows])

    def _keep(self, model: GeneralMachine, like: Array) -> None:
        self._arrays, places = model.arrays(), self._places(model.visible.size)
        weights, bias = (self._arrays.pop(name) for name in ("weights", "visible_bias"))
        self._show(weights[np.ix_(places, places)], bias[places], like)

    def _show(self, weights: np.ndarray, bias: np.ndarray, like: Array) -> None:
        visible, hidden = slice(self._codec.n_units), slice(self._codec.n_units, None)
        self.components_ = as_like(weights[hidden, visible], like, copy=True)
        self.visible_couplings_ = as_like(weights[visible, visible], like, copy=True)
        self.hidden_couplings_ = as_like(weights[hidden, hidden], like, copy=True)
        self.intercept_visible_ = as_like(bias[visible], like, copy=True)
        self.intercept_hidden_ = as_like(bias[hidden], like, copy=True)

    def _model_arrays(self) -> dict[str, Array]:
        """The public arrays are the model's."""
        weights = np.block(
            [
                [self.visible_couplings_, self.components_.T],
                [self.components_, self.hidden_couplings_],
            ]
        )
        bias = np.concat([self.intercept_visible_, self.intercept_hidden_])
        within = [weights.diagonal()]
        if "_codec" in vars(self):
            order = np.argsort(self._places(len(bias)))
            weights, bias = weights[np.ix_(order, order)], bias[order]
            widths = np.concat([part.widths() for part in self._codec.parts])
            within += [weights[own, own] for own in slices(widths)]
        if any(x.any() for x in within) or not np.allclose(weights, weights.T):
            raise ValueError(
                "visible_couplings_ and hidden_couplings_ must be symmetric with zero "
                "diagonals, and zeros between the categories of one column. After "
                "changing an entry [i, j], change [j, i] too."
            )
        return self._arrays | {"weights": weights, "visible_bias": bias}

    def _model(self, like: Array) -> GeneralMachine:
        return GeneralMachine.of(self._model_arrays(), like, first=self._unit_types())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
