"""Each ``@tunable`` function, beside the Numba kernel that NumPy arrays get."""

from skrbm._arrays import affine, gather_rows, on_one_thread, outer_sum, side_by_side
from skrbm._backends import sweeps
from skrbm._backends.numba_kernels import (
    _threads,
    bernoulli,
    gather,
    gaussian,
    labels,
    products,
    pseudo,
    single_site,
    softmax,
    steps,
    truncated_gaussian,
)
from skrbm._backends.numba_kernels._random import draw_uniform
from skrbm._columns.categories import match_categories
from skrbm._columns.reals import standardize
from skrbm._inference.path import anneal_from_anchors
from skrbm._inference.pseudo import flip_gains
from skrbm._models.centering import center_gradient
from skrbm._models.labeled import label_gains, mix_hidden_means
from skrbm._models.lateral import sweep_units
from skrbm._models.restricted import chain_steps, gibbs_steps
from skrbm._random import uniform
from skrbm._rows import hash_rows
from skrbm.optimizers._adam import adam_step
from skrbm.units import _bernoulli, _gaussian, _softmax
from skrbm.units import _truncated_gaussian as _truncated

KERNELS = {
    affine: products.affine,
    outer_sum: products.outer_sum,
    side_by_side: _threads.side_by_side,
    on_one_thread: _threads.on_one_thread,
    gather_rows: gather.gather_rows,
    hash_rows: gather.hash_rows,
    uniform: draw_uniform,
    _bernoulli.softplus: bernoulli.softplus,
    _bernoulli.sigmoid: bernoulli.sigmoid,
    _bernoulli.sample_bits: bernoulli.sample_bits,
    _bernoulli.anneal_bits: bernoulli.anneal_bits,
    _gaussian.sample_normal: gaussian.sample_normal,
    _softmax.shared_logsumexp: softmax.shared_logsumexp,
    _softmax.group_softmax: softmax.group_softmax,
    _softmax.draw_indices: softmax.draw_indices,
    _softmax.sample_one_hot: softmax.sample_one_hot,
    _truncated.truncated_log_normalizer: truncated_gaussian.truncated_log_normalizer,
    _truncated.truncated_mean: truncated_gaussian.truncated_mean,
    _truncated.sample_truncated: truncated_gaussian.sample_truncated,
    gibbs_steps: sweeps.gibbs_steps,
    chain_steps: sweeps.chain_steps,
    anneal_from_anchors: sweeps.anneal_from_anchors,
    adam_step: steps.adam_step,
    center_gradient: steps.center_gradient,
    sweep_units: single_site.sweep_units,
    label_gains: labels.label_gains,
    mix_hidden_means: labels.mix_hidden_means,
    flip_gains: pseudo.flip_gains,
    standardize: gaussian.standardize,
    match_categories: softmax.match_categories,
}
