"""`read_table`, told nothing, against `pandas.read_csv` with the right options given."""

import numpy as np
import pandas as pd
import pytest

from pybiooptim import read_table

ROWS = 500_000
DIALECTS = {
    "plain": {"sep": ",", "decimal": ".", "date_format": "%Y-%m-%d %H:%M:%S"},
    "European, with markers": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"},
}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_long_file(race, tmp_path, name):
    rng, path, dialect = np.random.default_rng(0), tmp_path / "historian.csv", DIALECTS[name]
    values = rng.normal(50, 10, (ROWS, 10)).round(3)
    markers = [] if name == "plain" else ["Bad"]
    values[rng.random(values.shape) < 0.01 * len(markers)] = np.nan
    table = pd.DataFrame(values).add_prefix("signal_")
    table.insert(0, "time", pd.date_range("2023-01-01", periods=ROWS, freq="61s"))
    table.to_csv(path, index=False, na_rep="Bad", **dialect)

    def peer():
        return pd.read_csv(path, parse_dates=["time"], na_values=markers, **dialect)

    outcome = race(
        f"read {ROWS:,} rows of CSV, {name}",
        lambda: read_table(path),
        {"pandas.read_csv": peer},
        floor=0.5,
    )
    for side, found in outcome.results.items():
        pd.testing.assert_frame_equal(found, table, check_dtype=False, check_exact=side == "ours")
