import os
import tempfile

import numpy as np
import pytest
from scipy.special import expit

# A fresh cache, so that no test runs compiled code that is out of date.
NUMBA_CACHE = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = NUMBA_CACHE.name


def pytest_unconfigure():
    NUMBA_CACHE.cleanup()


@pytest.fixture
def base():
    """Two hundred well-behaved rows, which the hard inputs then distort."""
    r = np.random.RandomState(0)
    X = r.randn(200, 3)
    return X, 1 * (r.rand(200) < expit(X @ [1, -1, 0.5] - 0.3))
