import os
import subprocess
import sys
import textwrap
import threading
import weakref

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from blr.model.threads import workers


def test_nested_work_is_freed_while_the_pool_is_busy():
    caller, started, finished = threading.current_thread(), threading.Event(), threading.Event()

    def inner(array):
        workers.reduce(lambda index: array[index], range(3), max)
        return weakref.ref(array)

    def outer(_):
        if threading.current_thread() is not caller:
            started.set()
            finished.wait(10)
            return []
        started.wait(10)
        freed = inner(np.ones(3))() is None
        finished.set()
        return [freed]

    with threadpool_limits(2, "blas"):
        assert set(workers.reduce(outer, range(3), list.__add__)) == {True}


def run_python(script, **environment):
    """In a new process, since an earlier fit or import would hide the fault."""
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(script)]
    run = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert run.returncode == 0, run.stderr[-2000:]


@pytest.mark.parametrize("other", ["workers", "threadpool_limits(2, 'blas')"])
@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_contexts_leave_blas_as_it_was(other, first_out):
    run_python(f"""
        from concurrent.futures import ThreadPoolExecutor
        from contextlib import ExitStack
        from threadpoolctl import threadpool_info, threadpool_limits
        from blr.model.threads import workers

        def threads():
            return {{e["num_threads"] for e in threadpool_info() if e["user_api"] == "blas"}}

        before, stacks = threads(), [ExitStack(), ExitStack()]
        pools = [ThreadPoolExecutor(1) for _ in stacks]
        pools[0].submit(lambda: stacks[0].enter_context({other})).result()
        pools[1].submit(lambda: stacks[1].enter_context(workers)).result()
        for index in {first_out}, 1 - {first_out}:
            pools[index].submit(stacks[index].close).result()
        assert threads() == before
        with threadpool_limits(1):
            assert threads() == {{1}}
    """)


def test_a_fit_where_no_blas_is_found():
    run_python(
        """
        import numpy as np, threadpoolctl
        threadpoolctl.ThreadpoolController._load_libraries = lambda self: None
        import blr
        from blr.model.threads import workers
        x = np.arange(300_000) % 2
        assert np.allclose(blr.mle(x, np.arange(300_000) % 8 < 2).coef, [np.log(1 / 3), 0])
        assert workers.count == 3
    """,
        OMP_NUM_THREADS="3",
    )


@pytest.mark.parametrize("modules_before", [40, 100, 150, 220])
def test_a_draw_after_ctrl_c_while_numba_loads(modules_before):
    run_python(f"""
        import itertools, sys, blr

        class Interrupter:
            calls = itertools.count()

            def find_spec(self, name, *_):
                if name.startswith("numba") and next(self.calls) == {modules_before}:
                    raise KeyboardInterrupt

        sys.meta_path.insert(0, Interrupter())
        try:
            blr.random_polyagamma()
        except KeyboardInterrupt:
            draws = blr.random_polyagamma(1, 0, 10_000, rng=0)
            assert abs(draws.mean() - 1 / 4) < 4 * 24**-0.5 / 100
        else:
            sys.exit("it was never interrupted")
    """)
