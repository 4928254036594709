"""Each input's state, and its recent readings as a small line."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.sensor.data.screening import GOOD, HELD, IMPLAUSIBLE, MISSING, STUCK, States
from pybiooptim.sensor.online.review import NEWEST_ROWS, Review, labs_since_fit, recent

_FAULTS = {MISSING: "missing", STUCK: "stuck", IMPLAUSIBLE: "implausible"}
_MOST_SHOWN = 24
_POINTS = 200
_ENOUGH_FOR_A_RANGE = 10


class Sparkline(NamedTuple):
    """An SVG path of readings, and the band of the usual ones, in a box of 100 by 100, y down."""

    path: str
    band_top: float
    band_height: float


def strengths(sensor: Any) -> dict[Any, float]:
    """By input, the share that it has in what moves the prediction."""
    fitted = sensor.fitted_
    sources = fitted.model.feature_map.sources
    of_input = sources >= 0  # a batch's age is no input's
    squares = np.bincount(sources[of_input], fitted.fill_weights[of_input])
    return fitted.layout.by_input(squares / (squares.sum() or 1))


def input_states(sensors: Sequence[Any], review: Review | None) -> dict[str, Any]:
    """`shown` describes the troubled and the strongest inputs. `others` names the rest by state."""
    sensor, shares = sensors[0], [strengths(each) for each in sensors]
    layout, (values, state) = sensor.layout_, _readings(sensor, review)
    if not len(values):
        return {"shown": [], "others": {}}
    usual = _usual_range(sensor)
    columns = layout.by_input(np.arange(len(layout.signals)))
    words = {
        name: _condition(values[:, k], state[:, k], None if name in layout.labels else usual[:, k])
        for name in layout.measured
        for k in [columns[name]]
    }
    ranked = sorted(
        words, key=lambda name: (_urgency(words[name]), -max(each[name] for each in shares))
    )
    newest, shown = layout.as_table(values[-1:]), []
    for name in ranked[:_MOST_SHOWN]:
        column, is_text = columns[name], name in layout.labels
        shown.append(
            {
                "name": name,
                "state": words[name],
                "level": ("bad", "odd", "good")[_urgency(words[name])],
                "newest": _newest_reading(layout, name, newest, values[-1]),
                "faulty": float((state[:, column] > HELD).mean()),
                "usual": None if is_text else usual[:, column],
                "sparkline": None if is_text else _sparkline(values[:, column], usual[:, column]),
            }
        )
    others: dict[str, list[Any]] = {}
    for name in ranked[_MOST_SHOWN:]:
        others.setdefault(words[name], []).append(name)
    return {"shown": shown, "others": others}


def _readings(sensor: Any, review: Review | None) -> tuple[Floats, States]:
    signals = len(sensor.layout_.signals)
    if review is None:
        # Without time, only rows with a lab value are remembered.
        values = labs_since_fit(sensor.fitted_, sensor.memory_).features[-_POINTS:, :signals]
        return values, np.full(values.shape, GOOD, dtype=np.int8)
    start = recent(sensor.fitted_, sensor.memory_, review)
    query, given = review.query.take(start), review.rows.x[start]
    values = np.where(query.state == HELD, query.features[:, :signals], given)
    return np.where(query.state == IMPLAUSIBLE, np.nan, values), query.state


def _usual_range(sensor: Any) -> Floats:
    """(2, signals): where nine in ten readings lay in the fit, as far as those are remembered."""
    fitted, rows, labs = sensor.fitted_, sensor.memory_.rows, sensor.memory_.labs
    in_fit = fitted.clock.fitted(labs)
    x = labs.features[in_fit | (in_fit.sum() < _ENOUGH_FOR_A_RANGE), : rows.x.shape[1]]
    readings = rows.x[fitted.clock.fitted(rows)]
    if len(readings) > len(x):
        # They show the hours that the lab does not sample.
        x = np.vstack([x, readings[:: -(-len(readings) // 2000)]])
    return np.nanquantile(x, [0.05, 0.95], axis=0)


def _condition(values: Floats, state: States, usual: Floats | None) -> str:
    if state[-1] in _FAULTS:
        return _FAULTS[state[-1]]
    latest = slice(-max(len(values) // 4, NEWEST_ROWS), None)
    if (state[latest] > HELD).mean() > 0.25:
        return "often faulty"
    if usual is None:
        return "good"
    level = np.nanmedian(values[latest])
    return "unusually low" if level < usual[0] else "unusually high" if level > usual[1] else "good"


def _urgency(word: str) -> int:
    return 0 if word in _FAULTS.values() else 2 if word == "good" else 1


def _newest_reading(layout: Any, name: Any, newest: Any, signals: Floats) -> str:
    own = signals[layout.columns_of(name)]
    if np.isnan(own).any():
        return "no reading"
    if name in layout.labels:
        return str(newest[name].iloc[0]) if own.any() else "a new label"
    return f"{own[0]:.5g}"


def _sparkline(values: Floats, usual: Floats) -> Sparkline:
    values = values[:: -(len(values) // _POINTS + 1)][::-1]
    # A spike must not flatten the rest.
    margin = 3 * np.ptp(usual) or np.inf
    values = values.clip(usual[0] - margin, usual[1] + margin)
    both = np.r_[usual, values]
    low, high = np.nanmin(both), np.nanmax(both)
    heights = 96 - 92 * (both - low) / (high - low) if high > low else both * 0 + 50
    (bottom, top), y = heights[:2], heights[2:]
    x, pen = np.linspace(0, 100, len(y)), np.where(np.isnan(np.r_[np.nan, y[:-1]]), "M", "L")
    path = "".join(f"{pen[k]}{x[k]:.1f} {y[k]:.0f}h0" for k in np.flatnonzero(~np.isnan(y)))
    return Sparkline(path, round(top, 1), round(bottom - top, 1))
