import threading
import weakref

import numpy as np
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
