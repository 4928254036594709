"""Scoring: the sensor and its baselines, on the same held-out rows, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans, Floats
from pybiooptim.measures import normalized_rmse, rmse
from pybiooptim.sensor.data.records import count
from pybiooptim.sensor.evaluation.validation import HeldOut
from pybiooptim.sensor.features.scaling import fences
from pybiooptim.sensor.online.state import Fitted

# A smaller gain than this is within what another split would change.
_CLEAR_GAIN = 0.02
_LARGE_GAIN = 0.1


@dataclass(frozen=True)
class Validation:
    scheme: str
    held: HeldOut
    width: Floats  # half of each interval, or NaN where there was nothing to calibrate it on
    unaided_width: Floats
    batches: list[str]

    def sides(self, timed: bool) -> dict[str, Floats]:
        """The sensor's predictions, then each baseline's."""
        held = self.held
        naive = {"last_lab": held.last_lab} if timed else {}
        sides = {"sensor": held.predicted.value, **naive, "mean": held.mean, "linear": held.linear}
        return {name: values for name, values in sides.items() if not np.isnan(values).any()}


def make_scores(fitted: Fitted, validation: Validation) -> dict[str, Any]:
    held, layout, model, timed = validation.held, fitted.layout, fitted.model, fitted.kind.timed
    sides = {name: held.judged(values) for name, values in validation.sides(timed).items()}
    ensemble = model.ensemble
    whole, without_outliers = compare_errors(held.y, sides), _without_outliers(held.y, sides)
    rivals = {*whole["no_better_than"], *(without_outliers or whole)["no_better_than"]}
    unaided = None
    if fitted.kind.starts_afresh:
        value = held.judged(held.unaided[:, 0])
        unaided = {
            "rmse": rmse(held.y, value),
            "normalized_rmse": _finite(normalized_rmse(held.y, value)),
            "held_out_coverage": share_covered(held.y, value, validation.unaided_width),
        }
    return {
        "target": str(layout.target),
        "validation": validation.scheme,
        "lab_values": fitted.labs_fitted,
        "held_out": len(held),
        "fitted_until": fitted_until(fitted),
        "lab_delay": layout.describe_span(fitted.clock.delay) if timed else None,
        "lab_covers": layout.describe_span(span)
        if (span := model.feature_map.screen.span)
        else None,
        "below_limit": count(held.below),
        "above_limit": count(held.above),
        **whole,
        "no_better_than": [name for name in ("last_lab", "mean", "linear") if name in rivals],
        "without_outliers": without_outliers,
        "without_own_labs": unaided,
        "coverage": fitted.monitor.coverage,
        "held_out_coverage": share_covered(held.y, sides["sensor"], validation.width),
        "intervals_calibrated": bool(np.isfinite(fitted.monitor.quantile)),
        "members": {"LS-SVMs with drift": 1.0}
        if ensemble is None
        else dict(zip(ensemble.names, ensemble.weights.tolist(), strict=True)),
        "history": model.feature_map.names(layout.names)[len(layout.signals) :],
        "step": layout.describe_span(fitted.clock.step) if timed else None,
        "lab_correction": ensemble is None or model.correction is not None,
    }


def held_out_table(fitted: Fitted, validation: Validation) -> pd.DataFrame:
    held, layout, sides = validation.held, fitted.layout, validation.sides(fitted.kind.timed)
    columns = {"time": layout.instants(held.time)} if fitted.kind.timed else {}
    if layout.batch is not None:
        columns["batch"] = np.array(validation.batches, dtype=object)[held.batch]
    value = sides.pop("sensor")
    columns |= {
        "measured": held.y,
        "prediction": value,
        "lower": np.maximum(value - validation.width, fitted.model.floor),
        "upper": value + validation.width,
        **sides,
    }
    if held.below.any():
        columns["below_limit"] = np.where(held.below, held.y + held.margin, np.nan)
    if held.above.any():
        columns["above_limit"] = np.where(held.above, held.y, np.nan)
    if fitted.kind.starts_afresh:
        columns["without_own_labs"] = held.unaided[:, 0]
    return pd.DataFrame(columns).iloc[np.argsort(held.place)].reset_index(drop=True)


def compare_errors(y: Floats, sides: dict[str, Floats]) -> dict[str, Any]:
    """Each side's error, and the baselines that the sensor does not clearly beat."""
    errors = {name: rmse(y, values) for name, values in sides.items()}
    ratios = {name: _finite(normalized_rmse(y, values)) for name, values in sides.items()}
    rivals = {name for name, values in sides.items() if not _beats(y, sides["sensor"], values)}
    # The scored values' own mean is not known in time, but a sensor that loses to it is no use.
    rivals |= {"mean"} if (ratios["sensor"] or 0) >= 1 else set()
    return {
        "rmse": errors,
        "normalized_rmse": ratios,
        "no_better_than": sorted(rivals - {"sensor"}),
    }


def _beats(y: Floats, sensor: Floats, rival: Floats) -> bool:
    """A small gain must also stand out from its own scatter, row by row."""
    gains, ours, theirs = (rival - y) ** 2 - (sensor - y) ** 2, rmse(y, sensor), rmse(y, rival)
    is_steady = gains.mean() > 1.645 * gains.std() / np.sqrt(len(y))
    return bool(ours < (1 - (_CLEAR_GAIN if is_steady else _LARGE_GAIN)) * theirs)


def share_covered(y: Floats, value: Floats, width: Floats) -> float | None:
    covered = (np.abs(y - value) <= width)[~np.isnan(width)]
    return float(covered.mean()) if len(covered) else None


def fitted_until(fitted: Fitted) -> str | None:
    """The end of the fitted period, where one clock runs through it."""
    ends = fitted.clock.fitted_until
    has_one = fitted.kind.timed and (fitted.layout.origin or len(ends) == 1)
    return fitted.layout.describe_time(ends.max()) if has_one else None


def _without_outliers(y: Floats, sides: dict[str, Floats]) -> dict[str, Any] | None:
    """A second score, since one slipped decimal point can decide the first.

    The rows for which such a value is the last lab value go too, or that baseline alone would pay.
    """
    low, high = fences(y, 2.0)
    margin = 2 * (high - low)
    is_outlier: Booleans = (y < low) | (y > high)
    last = sides.get("last_lab", y)
    kept = (
        ~is_outlier
        & ~np.isin(last, y[is_outlier])
        & (low - margin <= last)
        & (last <= high + margin)
    )
    if kept.all() or count(kept) < 2:
        return None
    others = compare_errors(y[kept], {name: values[kept] for name, values in sides.items()})
    return {"left_out": count(~kept), **others}


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
