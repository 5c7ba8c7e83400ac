"""What the kernels assume of Numba and of threadpoolctl."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import skrbm
from skrbm._backends.numba_kernels import _threads


def output(code, folder=None, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def test_a_change_to_a_helper_alone_renews_the_cached_kernels(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(skrbm.__file__).parent, tmp_path / "skrbm", ignore=ignored)
    folder = tmp_path / "skrbm" / "_backends" / "numba_kernels"
    (folder / "caller.py").write_text(
        "from ._compile import jit\nfrom .helper import helper\n"
        "@jit\ndef kernel():\n    return helper()\n"
    )
    code = (
        "from skrbm._backends.numba_kernels.caller import kernel\n"
        "print(kernel(), len(kernel.stats.cache_hits))"
    )
    seen = []
    for result in (1, 1, 22):
        (folder / "helper.py").write_text(
            f"from ._compile import inline\n@inline\ndef helper():\n    return {result}"
        )
        seen.append(output(code, tmp_path).split())
    assert seen == [["1", "0"], ["1", "1"], ["22", "0"]]


def test_without_the_compiler_the_reference_path_fits_the_same_model():
    fit = "BernoulliRBM(3, algorithm='pcd', n_iter=3, dtype='float64', random_state=0)"
    code = f"import numpy, skrbm; print(skrbm.{fit}.fit(numpy.eye(5)).score([[1] * 5]))"
    plain, compiled = (float(output(code, NUMBA_DISABLE_JIT=x)) for x in "10")
    np.testing.assert_allclose(plain, compiled, rtol=1e-8)


def test_kernels_get_threads_where_no_blas_can_be_found(monkeypatch):
    monkeypatch.setattr(_threads, "_blas", lambda: SimpleNamespace(lib_controllers=[]))
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    assert _threads.thread_limit() == joblib.cpu_count()
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "3")
    assert _threads.thread_limit() == 3


def test_a_terminal_is_told_of_compiling_once_and_not_of_the_cache(tmp_path):
    code = (
        "import io, sys, numpy\n"
        "from skrbm._backends.numba_kernels import bernoulli\n"
        "class Terminal(io.StringIO): isatty = lambda _: True\n"
        "sys.stderr = Terminal()\n"
        "[bernoulli.sigmoid(numpy.zeros(1, x)) for x in 'fd']\n"
        "print(sys.stderr.getvalue().count('compiling'))"
    )
    counts = [int(output(code, NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(2)]
    assert counts == [1, 0]


def test_kernels_keep_the_threads_that_blas_gives_up():
    with threadpool_limits(2, "blas"):
        assert _threads.on_one_thread(None, _threads.thread_limit) == 2
        assert _threads.side_by_side(None, [_threads.thread_limit] * 2) == [1, 1]


def test_an_interruption_ends_a_fit_on_another_thread():
    def interrupt():
        raise KeyboardInterrupt

    model = skrbm.BernoulliRBM(4, n_iter=20_000)
    with pytest.raises(KeyboardInterrupt):
        _threads.together([interrupt, lambda: model.fit(np.eye(5))])
    assert not hasattr(model, "components_")
