"""The rows that a forecast is for, with the inputs that are known ahead."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column
from pybiooptim._parameters import refuse
from pybiooptim._series import as_frame
from pybiooptim._types import Floats
from pybiooptim.sensor.data.layout import Layout, has_column
from pybiooptim.sensor.data.records import Readings
from pybiooptim.sensor.online.state import Fitted, Memory

MOST_STEPS = 20_000


def newest_reading(fitted: Fitted, memory: Memory) -> int:
    """Its place among the remembered rows."""
    if not fitted.kind.timed:
        raise ValueError("A sensor without a time column cannot forecast: its rows have no order.")
    return int(fitted.with_readings(memory.rows)[-1])


def rows_ahead(fitted: Fitted, newest: Readings, horizon: Any, plan: Any) -> Readings:
    """A row for each step after the `newest` one. An input is NaN where it is not known."""
    layout, steps = fitted.layout, _count_steps(fitted, horizon)
    rows = newest.take(np.zeros(steps, dtype=np.int64))
    time = rows.time + fitted.clock.step * np.arange(1, steps + 1)
    x = np.full_like(rows.x, np.nan)
    if plan is not None:
        x = _read_plan(layout, plan, time, fitted.clock.step / 2)
    # Time and the batch are always known ahead.
    x[:, ~layout.is_measured] = rows.x[:, ~layout.is_measured]
    x[:, layout.columns_of(layout.time)] = time[:, None]
    return Readings(rows.batch, time, rows.arrival, x, np.full(steps, np.nan))


def _count_steps(fitted: Fitted, horizon: Any) -> int:
    steps = horizon
    if str(horizon).strip().removesuffix(".0").isdecimal():
        steps = int(float(horizon))
    elif not isinstance(horizon, Integral) and fitted.layout.time_kind != "number":
        steps = int(fitted.layout.read_span("horizon", horizon) / fitted.clock.step + 1e-6)
    if (
        isinstance(steps, bool)
        or not isinstance(steps, Integral)
        or not 1 <= int(steps) <= MOST_STEPS
    ):
        step = fitted.layout.describe_span(fitted.clock.step)
        refuse("horizon", horizon, f"from 1 to {MOST_STEPS:,} steps of {step}")
    return int(steps)


def _read_plan(layout: Layout, plan: Any, time: Floats, slack: float) -> Floats:
    """A planned value holds until the next. After an input's last one, it is not known."""
    plan = _as_table(layout, plan, len(time))
    is_dated = has_column(plan, layout.time)
    x = pd.DataFrame(layout.read_inputs(plan, layout.inputs))
    if not is_dated:
        return np.array(x.ffill(limit_area="inside").reindex(range(len(time))))
    x = x.groupby(layout.read_times(plan)).last().ffill(limit_area="inside")
    x = (
        x.reindex(time + slack, method="ffill").to_numpy()
        + np.where(time - slack <= x.index.max(), 0, np.nan)[:, None]
    )
    if np.isnan(x[:, layout.is_measured]).all():
        first, last = (layout.describe_time(time[place]) for place in (0, -1))
        raise ValueError(f"The plan has no value for the forecast's rows, from {first} to {last}.")
    return np.asarray(x)


def _as_table(layout: Layout, plan: Any, steps: int) -> pd.DataFrame:
    if isinstance(plan, pd.Series):
        plan = plan.to_frame()
    if isinstance(plan, Mapping):
        for name in plan:
            find_column(dict.fromkeys([*layout.inputs, layout.time]), name)
        is_flat = all(np.ndim(value) == 0 for value in plan.values())
        plan = pd.DataFrame(plan, index=range(steps) if is_flat else None)
    if not hasattr(plan, "columns"):
        refuse("plan", type(plan), "a DataFrame or a dict of the inputs that are known ahead")
    plan = as_frame(plan)
    if not any(has_column(plan, name) for name in layout.measured):
        raise ValueError(f"The plan has none of the inputs, which are {layout.measured}.")
    is_indexed = isinstance(plan.index, pd.DatetimeIndex) and not has_column(plan, layout.time)
    return plan.rename_axis(layout.time) if is_indexed else plan
