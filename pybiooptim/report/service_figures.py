"""The engineer's figures: what the sensor has been saying, and how the lab agreed."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pybiooptim import plots
from pybiooptim.report.images import HALF, batch_labels, image, label, new_axes, two_widths
from pybiooptim.sensor.data.clock import SeparateClocks
from pybiooptim.sensor.data.records import Keyed, Labs
from pybiooptim.sensor.online.review import Review, labs_since_fit, recent

_BLUE, _RED, _AMBER, _GREY = "#1f77b4", "#c62828", "#f6c667", "#8a94a0"
_NUMBERS = ("prediction", "lower", "upper")
_LABS_AVERAGED = 20
_LABS_WITHOUT_TIME = 60


def draw(sensor: Any, review: Review | None, limit: float | None) -> dict[str, Any]:
    """Data URLs of the images by the names that the page uses, or None where there is none."""
    fitted, memory, name = sensor.fitted_, sensor.memory_, label(sensor.layout_.target)
    labs, review = labs_since_fit(fitted, memory), review and _without_unaided_start(review)
    found: dict[str, Any] = dict.fromkeys(["recent", "errors", "coverage", "batches"])
    if len(rows := _recent_rows(sensor, review, labs)):
        found["recent"] = two_widths(partial(_recent, sensor, rows, limit))
    if len(labs) > 1:
        # Each batch may have its own time, so then only the order of the lab values is shared.
        time = None if isinstance(fitted.clock, SeparateClocks) else _keys(sensor, labs).get("time")
        course = pd.DataFrame({"error": labs.judged(labs.prediction) - labs.y, "time": time})
        course = course.assign(width=labs.width).dropna(axis=1, how="all")
        found["errors"] = image(_errors(sensor, course, name))
        found["coverage"] = image(_coverage(sensor, course))
    if review is not None and sensor.layout_.batch is not None:
        found["batches"] = two_widths(partial(_batches, sensor, review, limit))
        found["newest_batch"] = _keys(sensor, review.rows)["batch"][-1]
    return found | {"averaged": _LABS_AVERAGED}


def _without_unaided_start(review: Review) -> Review:
    """The first fitted rows are answered from no lab value at all, which no live row ever is."""
    said, unaided = review.said, review.query.in_sample & np.isnan(review.said.lab_age)
    numbers: Any = {name: np.where(unaided, np.nan, getattr(said, name)) for name in _NUMBERS}
    return review._replace(said=replace(said, **numbers))


def _keys(sensor: Any, rows: Keyed) -> dict[str, Any]:
    layout = sensor.layout_
    if not layout.timed:
        return {}
    names = {number: name for name, number in sensor.memory_.batches.items()}
    batch = pd.Series(rows.batch).map(names).to_numpy()
    return {"time": layout.instants(rows.time)} | ({} if layout.batch is None else {"batch": batch})


def _recent_rows(sensor: Any, review: Review | None, labs: Labs) -> pd.DataFrame:
    """Answers and lab values, each on a row of its own."""
    if review is None:
        labs = labs.take(slice(-_LABS_WITHOUT_TIME, None))
        band = {"lower": labs.prediction - labs.width, "upper": labs.prediction + labs.width}
        return _samples(sensor, labs).assign(prediction=labs.prediction, **band)
    shown = recent(sensor.fitted_, sensor.memory_, review)
    said, labs = review.said, sensor.memory_.labs
    answers = pd.DataFrame(
        {
            **_keys(sensor, review.rows),
            **{name: getattr(said, name) for name in _NUMBERS},
            "flagged": ~np.isin(said.words()[0], ["ok", "in_sample"]),
            "fitted": review.query.in_sample,
        }
    )[shown]
    starts = pd.Series(review.rows.time[shown]).groupby(review.rows.batch[shown]).min()
    labs = labs.take(labs.time >= starts.reindex(labs.batch).to_numpy())
    rows = pd.concat([answers, _samples(sensor, labs)], ignore_index=True)
    return rows.assign(batch=batch_labels(rows["batch"])) if "batch" in rows else rows


def _samples(sensor: Any, labs: Labs) -> pd.DataFrame:
    missed = (labs.distance > labs.width) & ~sensor.fitted_.clock.fitted(labs)
    return pd.DataFrame({**_keys(sensor, labs), "measured": labs.y, "missed": missed})


def _recent(sensor: Any, rows: pd.DataFrame, limit: float | None, ax: Axes) -> Axes:
    rows = _placed(sensor, rows, ax)
    for _, run in rows.groupby("run"):
        _answers(run[run["measured"].isna() | run["prediction"].notna()], ax)
    for missed, marker, size, color in ((False, "o", 3.5, "black"), (True, "X", 6.5, _RED)):
        dots = rows[rows["missed"].eq(missed)]
        ax.plot(dots["place"].to_numpy(), dots["measured"], marker, ms=size, mew=0, color=color)
    return _with_limit(sensor, limit, ax)


def _answers(run: pd.DataFrame, ax: Axes) -> None:
    x, bounded = run["place"].to_numpy(), np.isfinite(run["upper"]).to_numpy()
    if "flagged" not in run:
        # Rows without time are unrelated, so no line joins them.
        ax.vlines(x[bounded], run["lower"][bounded], run["upper"][bounded], _BLUE, alpha=0.3, lw=3)
        ax.plot(x, run["prediction"], "_", color=_BLUE)
        return
    behind: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "linewidth": 0}
    for column, color, alpha in (("fitted", _GREY, 0.15), ("flagged", _AMBER, 0.45)):
        marks = run[column].to_numpy(bool)
        # Up to the next row, or a single one would have no width.
        marks = marks | np.r_[False, marks[:-1]]
        ax.fill_between(x, 0, 1, where=list(marks), color=color, alpha=alpha, **behind)
    band = (run[end].where(bounded) for end in ("lower", "upper"))
    ax.fill_between(x, *band, color=_BLUE, alpha=0.22, linewidth=0)
    ax.plot(x, run["prediction"], color=_BLUE, linewidth=1)


def _errors(sensor: Any, course: pd.DataFrame, name: str) -> Axes:
    course = _placed(sensor, course, ax := new_axes(HALF))
    x, errors = course["place"].to_numpy(), course["error"]
    ax.axhline(0, color=_GREY, linewidth=1)
    ax.plot(x, errors, ".", color=_GREY, markersize=4)
    ax.plot(x, np.sqrt(_rolling(errors**2)), color=_BLUE)
    ax.axhline(sensor.scores_["rmse"]["sensor"], color="black", linewidth=1, linestyle="--")
    ax.set_ylabel(f"error in {name}")
    return ax


def _coverage(sensor: Any, course: pd.DataFrame) -> Axes:
    course = _placed(sensor, course, ax := new_axes(HALF))
    held = course["error"].abs() <= course["width"]
    ax.plot(course["place"].to_numpy(), 100 * _rolling(held), color=_BLUE)
    ax.axhline(100 * sensor.scores_["coverage"], color="black", linewidth=1, linestyle="--")
    ax.set(ylim=(-3, 103), ylabel="% in their intervals")
    return ax


def _rolling(values: pd.Series) -> pd.Series:
    return values.rolling(_LABS_AVERAGED, min_periods=min(5, len(values) - 1)).mean()


def _batches(sensor: Any, review: Review, limit: float | None, ax: Axes) -> Axes:
    """The newest batch over those before it."""
    fitted, memory, rows, labs = sensor.fitted_, sensor.memory_, review.rows, sensor.memory_.labs
    unit = 1 if fitted.layout.time_kind == "number" else 3600
    own_time = isinstance(fitted.clock, SeparateClocks)
    for batch in pd.unique(rows.batch[::-1])[::-1]:
        is_newest = batch == rows.batch[-1]
        if batch in memory.horizons and not (own_time or is_newest):
            continue  # its start has left the memory, so its age is not known
        start = 0 if own_time else memory.rows.time[memory.rows.batch == batch].min()
        style: Any = {"color": _BLUE if is_newest else _GREY, "alpha": 1 if is_newest else 0.6}
        own, samples = np.flatnonzero(rows.batch == batch), labs.take(labs.batch == batch)
        own = own[np.argsort(rows.time[own])]
        age, said = (rows.time[own] - start) / unit, review.said
        ax.plot(age, said.prediction[own], linewidth=1.8 if is_newest else 0.8, **style)
        ax.plot((samples.time - start) / unit, samples.y, ".", ms=3 + 4 * is_newest, **style)
        if is_newest and np.isfinite(said.upper[own]).any():
            ax.fill_between(age, said.lower[own], said.upper[own], color=_BLUE, alpha=0.22, lw=0)
    ax.set_xlabel("age of the batch" + ", hours" * (unit > 1))
    return _with_limit(sensor, limit, ax)


def _placed(sensor: Any, rows: pd.DataFrame, ax: Axes) -> pd.DataFrame:
    """The rows with their `place` along the axis, and their batch's `run`."""
    rows, along = plots.along_time(rows, ax)
    units = {"zoned": ", UTC", "duration": ", hours"}.get(sensor.layout_.time_kind, "")
    ax.set_xlabel({"row": "lab values, in turn", "time": f"time{units}"}.get(along, along))
    return rows


def _with_limit(sensor: Any, limit: float | None, ax: Axes) -> Axes:
    if limit is not None:
        ax.axhline(limit, color=_RED, linewidth=1.2, linestyle="--")
    ax.set_ylabel(label(sensor.layout_.target))
    return ax
