"""The running sums against their definition."""

import numpy as np
import pytest


@pytest.mark.parametrize("half_life", [0.5, 7.0, np.inf])
@pytest.mark.parametrize("rows", [0, 1, 60])
def test_decaying_sums(implementation, rows, half_life):
    rng = np.random.default_rng(0)
    batch, values = np.arange(rows) // 25, rng.normal(size=(rows, 11))
    time = np.cumsum(rng.choice([1.0, 1.0, 2.5], rows)) - 30 * batch
    is_earlier = np.tri(rows) * (batch[:, None] == batch)
    weights = is_earlier * 0.5 ** (np.abs(time[:, None] - time) / half_life)
    sums, means = (
        implementation.series.decaying_sums(batch, time, values, half_life, averaged)
        for averaged in (False, True)
    )
    np.testing.assert_allclose(sums, weights @ values, atol=1e-13)
    np.testing.assert_allclose(means, weights @ values / weights.sum(axis=1)[:, None], atol=1e-13)
