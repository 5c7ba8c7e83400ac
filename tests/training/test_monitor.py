"""Early stopping that allows for the drift of modes."""

from types import SimpleNamespace

import numpy as np

from skrbm._training.monitor import Monitor


def n_epochs(scores):
    settings = SimpleNamespace(
        early_stopping=True,
        noise=0.0,
        slack=0.25,
        tol=0.0,
        n_iter_no_change=5,
        l1_penalty=0.0,
        n_members=0,
    )
    monitor = Monitor("", settings, None)
    for score in scores:
        if monitor.record({}, {"validation_score": score}):
            break
    return monitor.n_epochs


def test_one_lucky_score_among_noisy_ones_does_not_end_a_fit():
    scores = np.random.default_rng(0).normal(0, 0.1, 60)
    scores[20] = 0.3
    assert n_epochs(scores) == 60


def test_nor_does_one_that_came_while_scores_were_noisier():
    scores = np.random.default_rng(0).normal(0, 0.01, 60)
    scores[5] = 0.3
    assert n_epochs(scores) == 60


def test_a_steady_decline_does():
    assert 20 < n_epochs(-np.abs(np.arange(60) - 20)) <= 31
