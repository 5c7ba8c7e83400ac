"""Long work shows a bar at verbose=2, and nothing by default."""

import io
from contextlib import redirect_stderr, redirect_stdout

import pytest

from tests.small_models import fitted


def terminal(verbose):
    """What fitting, annealing and sampling write to the two streams together."""
    with redirect_stdout(io.StringIO()) as screen, redirect_stderr(screen):
        model = fitted("BernoulliRBM", verbose=verbose)[0]
        model.log_partition("ais", n_steps=2)
        model.sample(n_steps=2)
    return screen.getvalue()


def test_nothing_is_shown_by_default():
    assert terminal(0) == ""


@pytest.mark.parametrize("bar", ["Fitting", "Annealing", "Sampling"])
def test_bars_begin_at_verbose_2(bar):
    assert bar in terminal(2)
    assert bar not in terminal(1)


def test_an_epochs_line_does_not_run_into_the_bar():
    lines = [line for line in terminal(2).splitlines() if "Iteration" in line]
    assert [line[:14] for line in lines] == ["[BernoulliRBM]"] * 2
