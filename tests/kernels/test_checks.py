import numpy as np
import pytest

from pybiooptim import kernels


@pytest.mark.parametrize("size", [1, 7, 33, 200_003])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_one_bad_value_is_found_wherever_it_is(backend, size, bad):
    values = np.full((size, 1), 1e308)
    assert kernels.checks.all_finite(values)
    for place in (0, size // 2, size - 1):
        spoiled = values.copy()
        spoiled[place] = bad
        assert not kernels.checks.all_finite(spoiled)
