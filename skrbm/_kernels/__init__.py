"""Numba: the tuned form of the hot steps, and nothing else.

Each name exported here stands in for the ``@tunable`` function of the same name.
"""

# ruff: noqa: F401
from skrbm._kernels._random import draw_uniform as uniform
from skrbm._kernels.bernoulli import (
    anneal_bits,
    draw_bits,
    sample_bits,
    sigmoid,
    softplus,
)
from skrbm._kernels.gather import gather_probabilities, gather_rows, hash_rows
from skrbm._kernels.gaussian import sample_normal
from skrbm._kernels.labels import label_gains, mix_hidden_means
from skrbm._kernels.products import affine, outer_sum
from skrbm._kernels.pseudo import flip_gains
from skrbm._kernels.scales import standardize
from skrbm._kernels.single_site import sweep_units
from skrbm._kernels.softmax import (
    group_softmax,
    match_categories,
    sample_one_hot,
    shared_logsumexp,
)
from skrbm._kernels.steps import adam_step, center_gradient, move_centered, sgd_step
from skrbm._kernels.truncated_gaussian import (
    sample_truncated,
    truncated_log_normalizer,
    truncated_mean,
)
