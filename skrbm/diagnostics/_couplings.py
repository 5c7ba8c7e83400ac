"""What a model says of each pair of columns."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import padded
from skrbm._columns.column import UNSEEN_LOG_PROBABILITY
from skrbm._columns.table import TableCodec
from skrbm._estimators.boltzmann import BoltzmannMachine
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._inference import couplings, enumeration, posterior
from skrbm._models.general import GeneralMachine
from skrbm._training.memory import refuse
from skrbm.diagnostics._inputs import check_model

#: Where hidden units depend on each other, at most 2 to this power states are summed.
MAX_BITS = 20


def effective_couplings(model: Any) -> np.ndarray:
    """Compute the couplings between columns that a model's hidden units make.

    Any log-probability of discrete rows is a constant, plus a term for each column,
    plus one for each pair of columns, and so on. The terms are unique if each sums to
    zero over the states of any one of its columns, which is the zero-sum gauge. These
    are the pairs' terms, exact to about 1e-8.

    Parameters
    ----------
    model : estimator
        A fitted ``BernoulliRBM``, ``CategoricalRBM`` or ``BoltzmannMachine``, or a
        ``MixedRBM`` without real columns. An RBM with softmax hidden units can have
        at most 2**20 different rows, and a ``BoltzmannMachine`` with hidden units at
        most 2**20 states in all.

    Returns
    -------
    couplings : ndarray
        If all columns are bits, the Ising model's J, of shape (n_features, n_features):
        log p has the term ``J[i, j] * s[i] * s[j]`` for each i < j, where s is ±1.
        Otherwise the Potts model's, of shape (n_features, n_features, n_states,
        n_states), with each column's states in the order of its categories, and zeros
        beyond them. A column's coupling with itself is zero. :ref:`Copies <copies>`
        have the coupling with which one that differs from the rest costs 20 nats.

    See Also
    --------
    contact_scores : One number for each pair of columns.

    References
    ----------
    A. Decelle, C. Furtlehner, A. Navas Gómez and B. Seoane (2024). Inferring effective
    couplings with restricted Boltzmann machines. SciPost Physics 16, 095.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import effective_couplings
    >>> rbm = BernoulliRBM.from_parameters([[4.0, 4.0, 0.0]], [-2.0, -2.0, 0.0], [-4.0])
    >>> effective_couplings(rbm).round(2) + 0
    array([[0.  , 0.66, 0.  ],
           [0.66, 0.  , 0.  ],
           [0.  , 0.  , 0.  ]])
    """
    found, are_bits = _potts_couplings(model, "effective_couplings")
    return found[:, :, 1, 1].copy() if are_bits else found


def contact_scores(model: Any) -> np.ndarray:
    """Score each pair of columns by the strength of its coupling.

    In a model of a protein family, the highest scores are mostly of sites that touch in
    the folded protein. A score is the Frobenius norm of the pair's
    :func:`effective_couplings`, less the product of the two columns' mean norms over
    the mean of all. That takes out what a variable column has with any other.

    Parameters
    ----------
    model : estimator
        As for :func:`effective_couplings`.

    Returns
    -------
    scores : ndarray of shape (n_features, n_features)
        Symmetric, with a zero diagonal.

    References
    ----------
    S. Dunn, L. Wahl and G. Gloor (2008). Mutual information without the influence of
    phylogeny or entropy dramatically improves residue contact prediction.
    Bioinformatics 24(3), 333–340.

    M. Ekeberg, C. Lövkvist, Y. Lan, M. Weigt and E. Aurell (2013). Improved contact
    prediction in proteins: using pseudolikelihoods to infer Potts models. Physical
    Review E 87, 012707.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm import CategoricalRBM
    >>> from skrbm.diagnostics import contact_scores
    >>> X = np.random.default_rng(0).integers(3, size=(500, 6))
    >>> X[:, 4] = X[:, 1]
    >>> scores = contact_scores(CategoricalRBM(8, random_state=0).fit(X))
    >>> int(scores[1].argmax())
    4
    """
    norms = np.linalg.norm(_potts_couplings(model, "contact_scores")[0], axis=(2, 3))
    if not (sums := norms.sum(axis=0)).any():
        return norms
    # The means leave the diagonal out.
    scores = norms - np.outer(sums, sums) / sums.sum() * len(sums) / (len(sums) - 1)
    np.fill_diagonal(scores, 0)
    return scores


def _potts_couplings(model: Any, function: str) -> tuple[np.ndarray, bool]:
    """With an axis for each column's states; and whether all columns are bits."""
    wanted = "a model of discrete rows, such as a BernoulliRBM or CategoricalRBM"
    check_model(model, DensityRBM | BoltzmannMachine, wanted, function)
    check_is_fitted(model)
    machine, n_columns = model._model(like := np.empty(0)), model.n_features_in_
    sizes = machine.visible.cardinalities()[:n_columns]
    if not sizes.all():
        raise ValueError(
            f"{function} needs discrete columns, but the model has real ones. Fit it "
            'with numeric_type="binned", or without those columns.'
        )
    side, cure = n_columns * int(sizes.max()), "Fit fewer columns, or fewer categories"
    refuse(3 * side**2, like, f"A table of {side:,} by {side:,} couplings", cure)
    if isinstance(machine, GeneralMachine):
        found = _of_general(machine, sizes)
    elif (machine.hidden.widths() == 1).all():
        found = couplings.of_restricted(machine)
    else:
        cure = 'Fit with hidden="bernoulli", whose couplings have no limit.'
        enumeration.check_enumerable(machine.visible.n_bits(), cure, MAX_BITS)
        found = couplings.by_enumeration(
            lambda codes: machine.free_energy(machine.visible.decode(codes)),
            sizes,
            sum(machine.shape),
        )
    if isinstance(codec := model._codec, TableCodec):
        order = codec.order()
    else:
        order = codec.by_column(np.arange(len(sizes)))
    found = found[np.ix_(order, order)]
    return _among_copies(found, order, sizes), machine.visible.is_binary()


def _among_copies(
    found: np.ndarray, order: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Columns with one number in `order` share their couplings, and pull together."""
    counts = np.bincount(order)[order]
    found /= np.outer(counts, counts)[:, :, None, None]
    for i, j in np.argwhere(
        (order[:, None] == order) & ~np.eye(len(order), dtype=bool)
    ):
        n, pull = sizes[order[i]], -UNSEEN_LOG_PROBABILITY / (counts[i] - 1)
        found[i, j, :n, :n] = pull * (np.eye(n) - 1 / n)
    return found


def _of_general(machine: GeneralMachine, sizes: np.ndarray) -> np.ndarray:
    layer, n_hidden = machine.visible, len(machine.sites.sizes) - len(sizes)
    if not n_hidden:
        return couplings.of_pairs(machine)
    cure = "Fit with n_components=0, or fit an RBM."
    enumeration.check_enumerable(layer.n_bits(), cure, MAX_BITS)

    def free_energy(codes: np.ndarray) -> np.ndarray:
        v = layer.decode(padded(codes, len(sizes) + n_hidden))
        return posterior.free_energy(machine, v)

    return couplings.by_enumeration(free_energy, sizes, layer.size)
