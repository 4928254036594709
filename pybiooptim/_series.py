"""A user's table as a DataFrame, and its columns as numbers or as times."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from pybiooptim._types import Floats

TimeKind = Literal["number", "duration", "date", "zoned"]
_ZONED = re.compile(r"\d:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$")
_DURATION = re.compile(r"-?\d+ days?,? \+?\d+:\d\d:\d\d(?:\.\d+)?")  # as pandas writes one


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas DataFrame as it is, and a Polars frame, an Arrow table or the like as one."""
    if isinstance(table, pd.DataFrame):
        return table
    frame = None
    if hasattr(table, "to_pandas"):
        frame = table.to_pandas()
    elif hasattr(table, "__arrow_c_stream__") and not isinstance(table, pd.Series):
        frame = pa.table(table).to_pandas()
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(
            "The table must be a pandas DataFrame, a Polars DataFrame or an Arrow table, not "
            f"{type(table).__name__}. pybiooptim.read_table reads a file into one."
        )
    return frame


def parse_numbers(values: pd.Series) -> Floats:
    """A column as floats, with NaN for an empty cell."""
    if values.dtype.kind in "mMc":
        raise ValueError(f"The column {values.name!r} must hold real numbers, not {values.dtype}.")
    if not types.is_numeric_dtype(values):
        given, values = values, pd.to_numeric(values.astype(object), errors="coerce")
        text = given[values.isna() & given.notna() & (given != "")]
        if len(text):
            raise ValueError(
                f"The column {values.name!r} must hold numbers, but has {text.iloc[0]!r}. "
                "pybiooptim.read_table reads markers of missing values and decimal commas."
            )
    return values.to_numpy(dtype=float, na_value=np.nan)


def parse_times(values: pd.Series) -> tuple[TimeKind, pd.Series]:
    """What kind of time a column holds, and the column in that kind's own dtype."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if isinstance(values.dtype, pd.ArrowDtype) and "date" in str(values.dtype):
        values = values.astype("M8[us]")
    if values.dtype.kind == "O":
        values = values.astype(object).infer_objects()
    if types.is_numeric_dtype(values):
        return "number", values
    if values.dtype.kind not in "mM":
        values = _parse_text(values)
    if values.dtype.kind == "m":
        return "duration", values
    return "date" if values.dt.tz is None else "zoned", values


def _parse_text(values: pd.Series) -> pd.Series:
    """Durations, or dates with the year first: any other order would be a guess."""
    text = values.astype("string").str.strip().replace("", None)
    filled = text.dropna()
    if len(filled) and all(map(_DURATION.fullmatch, filled)):
        return pd.to_timedelta(text)
    zoned = filled.str.contains(_ZONED)
    if zoned.any() and not zoned.all():
        raise ValueError(f"The time column {values.name!r} mixes dates with and without a zone.")
    dates = pd.to_datetime(text, format="ISO8601", utc=bool(zoned.any()), errors="coerce")
    unread = text[dates.isna() & text.notna()]
    if len(unread):
        raise ValueError(
            f"The time column {values.name!r} must hold numbers or dates such as 2024-03-31 08:00, "
            f"but has {unread.iloc[0]!r}. pybiooptim.read_table reads other date formats."
        )
    return dates


def describe_seconds(seconds: float) -> str:
    """A length of time in the largest unit that it fills, such as "1.5 h"."""
    units = ((86400, "d"), (3600, "h"), (60, "min"), (0, "s"))
    size, unit = next(pair for pair in units if abs(seconds) >= pair[0])
    return f"{seconds / (size or 1):.4g} {unit}"
