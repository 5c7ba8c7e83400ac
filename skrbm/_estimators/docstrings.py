"""The parts of the class docstrings that the estimators share, written once."""

import inspect
import re
import textwrap
from typing import TypeVar

Documented = TypeVar("Documented", bound=type)

_PARAMETERS = """\
n_components : int, default=256
    The number of hidden units.
rbm : RBM instance, default=None
    A template, such as ``BernoulliRBM(n_iter=20)``. Every layer takes its training
    settings. With ``optimizer="auto"`` and no ``learning_rate``, each layer keeps
    the optimizer of its own class, as it does with no template.
visible_types : str, units instance or dict, default="auto"
    The kind of the columns: ``"bernoulli"``, ``"gaussian"``, ``"binned"``,
    ``"categorical"`` or an instance of a :class:`~skrbm.units.Units` subclass, or a
    dict from some columns (names or positions) to such kinds. ``"auto"`` makes text
    and category dtypes categorical, zeros and ones Bernoulli, and other numbers, dates
    and durations of the ``numeric_type``. The classifiers and deep belief networks also
    make a column of two numbers Bernoulli, and tf-idf, and a nearly black and white
    image in [0, 1].
numeric_type : {"gaussian", "binned"}, default="{numeric_type}"
    What ``"auto"`` makes of a number. A Gaussian column has one unit. A binned one has
    a unit for each of its ordered bins, and so fits skewed, bounded, whole-numbered,
    zero-inflated and many-peaked columns.
categories : "auto", list or dict, default="auto"
    The categories of each category column, as a list of lists or a dict from column
    to list. ``"auto"`` takes those of the rows that are fitted first, in sorted order.
hidden : str or units instance, default="bernoulli"
    The type of the hidden units: ``"bernoulli"``, ``"softmax"``,
    ``"truncated_gaussian"``, ``"double_relu"``, or an instance from :mod:`skrbm.units`.
connectivity : {array-like, sparse matrix}, default=None
    Which weights may be nonzero, as for local receptive fields. It has the shape of
    ``components_``, or (n_components, n_features) for whole columns. None allows all.
algorithm : str or algorithm instance, default="auto"
    Where the model's side of the gradient comes from: ``"cd"`` (contrastive
    divergence), ``"pcd"`` (persistent chains), ``"pt"`` (parallel tempering),
    ``"exact"``, or an instance from :mod:`skrbm.algorithms`. ``"auto"`` is
    :class:`~skrbm.algorithms.ModeBalancing`: persistent chains, and steps that give
    far-apart modes the data's shares. With it, the four density RBMs also give one
    set of units to discrete columns that are :ref:`exact copies <copies>`.
n_gibbs_steps : int or "auto", default="auto"
    The number of Gibbs steps an update, the k of CD-k.
learning_rate : float or "auto", default="auto"
    The rate at the start of the schedule. It multiplies a batch's mean gradient.
batch_size : int or "auto", default="auto"
    The number of rows an update.
n_iter : int or "auto", default="auto"
    The number of epochs. All of them run unless early stopping is on.
optimizer : {"sgd", "adam", "auto"} or optimizer instance, default="{optimizer}"
    How a gradient becomes a step; see :mod:`skrbm.optimizers`.
    "auto" is the default of the class that is trained.
momentum : float, default=0.0
    The share of the last step that SGD adds to the next.
weight_decay : float or "auto", default="auto"
    The strength of the penalty ``weight_decay * sum(weights**2) / 2`` a row.
    ``"auto"`` falls as the number of rows grows.
l1_penalty : float, default=0.0
    The strength of the penalty ``l1_penalty * sum(abs(weights))`` a row. It takes the
    weights that the data does not need near to zero. Try 0.0001 to 0.03. So that
    weights can first grow, it begins a third of the way through ``fit``, or after 500
    updates of ``partial_fit``. With it, no fit stops early.
schedule : {"linear", "constant"}, default="linear"
    ``"linear"`` takes the rate to zero over one ``fit``. In ``partial_fit``, which
    has no last update, it falls as the inverse square root of the update count.
centering : bool, default=True
    Whether to take the gradient about the units' means, which learns faster and
    treats zeros and ones alike. Fitted arrays are uncentred either way.
sparsity_target : float, default=None
    The mean activity towards which each hidden unit is pulled.
early_stopping : bool or "auto", default="auto"
    Whether to hold rows out, stop when their score no longer improves, and keep
    the best epoch. ``"auto"`` does so if ``n_iter="auto"`` and there are at least
    2,000 rows, and counts a later epoch as better unless it is clearly worse.
validation_fraction : float, default=0.1
    The share of the rows that early stopping holds out.
n_iter_no_change : int or "auto", default="auto"
    Early stopping waits this many epochs for a gain of ``tol``. ``"auto"`` is 10, or
    in a predictor as many as make some hundreds of updates.
tol : float, default=1e-4
    The least gain in the validation score that counts.
warm_start : bool, default=False
    Whether ``fit`` goes on from the fitted model, with the schedule begun afresh.
dtype : {"float32", "float64"}, default="float32"
    The precision of training. Results and fitted arrays follow the input's dtype.
verbose : int, default=0
    1 prints a line an epoch. 2 also shows progress bars for fitting, annealing and
    sampling. Neither changes the model.
random_state : int, RandomState, Generator or None, default=None
    Seeds the fit, and the methods that draw when they are given no seed.
"""

_ATTRIBUTES = {
    "hidden": """\
intercept_hidden_ : array of shape (n_components,)
    The biases of the hidden units.
hidden_ : units instance
    The type of the hidden units. Its ``parameters_`` show any that it has learnt.
h_samples_ : array of shape (n_chains, n_components)
    The hidden states of the persistent chains, or else some in the data's modes.
""",
    "columns": """\
visible_types_ : dict
    The kind of each column, by its name in a frame and its position in an array. For
    a units instance it is a copy, and in an RBM its ``parameters_`` are those learnt.
categories_ : list of (ndarray or None)
    The categories of each column, or None if it is of another kind.
""",
    "training": """\
history_ : dict of lists
    One list a measure, with an entry an epoch: ``"learning_rate"``, measures of a
    few training rows, and ``"validation_score"`` under early stopping. Further
    training adds to them, with NaN for the epochs that did not take a measure.
n_iter_ : int
    The number of epochs that the last fit ran.
learning_rate_ : float
    The learning rate that was used.
batch_size_ : int
    The batch size that was used.
n_gibbs_steps_ : int
    The number of Gibbs steps that was used.
weight_decay_ : float
    The weight decay that was used.
""",
    "common": """\
random_state_ : RandomState
    The source of seeds for the methods that draw when they are given none.
n_features_in_ : int
    The number of columns seen in ``fit``.
feature_names_in_ : ndarray of shape (n_features,)
    The names of those columns, if they were all strings.
""",
}


def _entries(section: str) -> dict[str, str]:
    entries = re.split(r"\n(?=\w)", section.strip())
    return {entry.split(" ")[0]: entry for entry in entries}


def shared_docstring(cls: Documented) -> Documented:
    """Expand the lines such as ``{parameters}`` or ``{hidden common}`` of a docstring.

    They get the shared entries that the class has and does not describe itself.
    """
    own = cls.__doc__ or ""
    taken = inspect.signature(cls).parameters
    defaults = {k: p.default for k, p in taken.items()}
    parameters = {k: v for k, v in _entries(_PARAMETERS).items() if k in taken}
    sections = {name: _entries(text) for name, text in _ATTRIBUTES.items()}
    sections["parameters"] = parameters

    def expand(line: re.Match[str]) -> str:
        indent = line[1]
        entries = [pair for name in line[2].split() for pair in sections[name].items()]
        missing = [v for k, v in entries if f"\n{indent}{k} :" not in own]
        text = re.sub(r"\{(\w+)\}", lambda x: defaults[x[1]], "\n".join(missing))
        return textwrap.indent(text, indent)

    cls.__doc__ = re.sub(r"^( *)\{([a-z ]+)\}$", expand, own, flags=re.M)
    return cls
