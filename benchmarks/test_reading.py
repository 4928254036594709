"""`read_table`, told nothing, against `pandas.read_csv` with the right options given."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

from pybiooptim import read_table
from pybiooptim.cli import main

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
        floor=1,
    )
    for side, found in outcome.results.items():
        pd.testing.assert_frame_equal(found, table, check_dtype=False, check_exact=side == "ours")


def read_tags(path):
    return read_table(path, long=("TagName", "Value"))


def pivot_tags(path):
    rows = pd.read_csv(path, parse_dates=["DateTime"], date_format="%Y-%m-%d %H:%M:%S")
    return rows.pivot(index="DateTime", columns="TagName", values="Value")


def peak_megabytes(read, path):
    """The peak memory of a new process that does nothing else."""
    program = (
        "import sys; from benchmarks import memory, test_reading; "
        f"test_reading.{read.__name__}(sys.argv[1]); print(memory.megabytes('VmHWM'))"
    )
    return float(subprocess.check_output([sys.executable, "-c", program, path]))


def test_ten_million_rows_of_50_tags(race, tmp_path, capsys):
    path, times = tmp_path / "tags.csv", pd.date_range("2023-01-01", periods=200_000, freq="min")
    columns = {
        "TagName": pa.array(f"FIC{n:03}.PV" for n in range(50)).take(
            np.tile(range(50), len(times))
        ),
        "DateTime": np.repeat(times.as_unit("s"), 50),
        "Value": np.random.default_rng(0).normal(50, 10, 50 * len(times)).round(3),
        "Quality": np.full(50 * len(times), 192),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    del columns

    outcome = race(
        "read 10,000,000 rows of 50 tags into columns",
        lambda: read_tags(path),
        {"pandas.read_csv and pivot": lambda: pivot_tags(path)},
        floor=1 / 1.5,
        warm_up=False,
    )
    ours, theirs = outcome.results.values()
    np.testing.assert_allclose(ours.set_index("DateTime")[theirs.columns], theirs, rtol=1e-12)
    ours, theirs = (peak_megabytes(read, path) for read in (read_tags, pivot_tags))
    with capsys.disabled():
        print(f"\nPeak memory: {ours:.0f} MiB, against {theirs:.0f} MiB for pandas")
    assert ours < 1.5 * theirs


def test_inspect_on_10000_columns(race, tmp_path, capsys):
    path = tmp_path / "wide.csv"
    values = np.random.default_rng(0).normal(50, 10, (100, 10_000)).round(3)
    pd.DataFrame(values).add_prefix("w").to_csv(path, index=False)
    outcome = race(
        "inspect 100 rows of 10,000 columns",
        lambda: main(["inspect", str(path), "--target", "w0"]),
        {"pandas.read_csv and describe": lambda: pd.read_csv(path).describe()},
        warm_up=False,
    )
    status, summary = outcome.results.values()
    assert status == 0
    assert "100 rows, 10000 columns" in capsys.readouterr().out
    assert summary.loc["count"].tolist() == [100] * 10_000
