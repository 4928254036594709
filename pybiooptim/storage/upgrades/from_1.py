"""Format 1 to 2. Format 1 held each object's attributes, and left its constants in the code."""

from dataclasses import replace
from typing import Any

import numpy as np

from pybiooptim.storage.schema import Record, kind_of

_ESTIMATORS = ("bp", "hit-rate-search", "ls-svm", "rbf", "sensor")
_SCALES = {"columns": "features", "scale": "input_scale", "target": "target_scale"}
# Each part's new kind, and the fields that were renamed.
_RENAMED: dict[str, tuple[str, dict[str, str]]] = {
    "sensor/input-scale": ("input-scale", {}),
    "sensor/target-scale": ("target-scale", {}),
    "sensor/forest": ("forest", {}),
    "sensor/blend": ("ensemble", {}),
    "sensor/scaled": ("member", _SCALES | {"inner": "model"}),
    "sensor/stand-in": ("stand-in", {"columns": "features", "inner": "model"}),
    "sensor/tracker": ("process", _SCALES),
    "sensor/update": ("update", {}),
}
_ADDED: dict[str, dict[str, Any]] = {
    "process": {"batch_distance": 1e12, "bias_variance": 4.0, "outlier_limit": 3.5},
    "update": {"rows_repeated": 0},
    "bp": {"min_iter": 0},
}
_SENSOR_CONSTANTS: dict[str, Any] = {
    "columns.lookalikes": [], "intervals.cycle": None, "intervals.least_unaided": 0.0,
    "inputs.fewest_repeats": 3,
    "features.half_lives_kept": 30, "features.usual_fill": 0.0, "features.material_fill": 0.5,
    "features.batch_start": np.inf, "model.range_memory": 100, "intervals.misses": 3,
    "status.familiar_margin": 0.25, "status.failing_share": 0.65, "status.miss_size_weight": 2.0,
    "intervals.caution": 2.5, "intervals.errors_lately": 29,
    "status.alarm": 6.0, "status.alarm_ceiling": 6.7, "status.typical_of": 12,
    "status.far_above": 3.0, "status.mean_of": 50, "status.monitored_in_fit": 5,
    "limits.lab_values": 1200, "limits.stride": 200,
    "limits.digests": 20_000, "limits.batch_names": 10_000,
}  # fmt: skip


def convert(record: Record) -> Record:
    kind, names = _RENAMED.get(record.kind, (record.kind, {}))
    old = record.fields | (record.fields["design"].fields if kind == "process" else {})
    if kind in _ESTIMATORS:
        names = {name: f"fitted.{name[:-1]}" for name in old if name.endswith("_")}
    fields = {names.get(name, name): value for name, value in old.items()} | _ADDED.get(kind, {})
    if "settings_" in old:
        fields |= {f"fitted.{name}": value for name, value in _sensor(old).items()}
    return Record(kind, fields)


def complete(model: Any) -> None:
    """A timed sensor learns its inputs' habits from the rows that it remembers."""
    if kind_of(model) != "sensor" or "fitted_" not in vars(model) or not model.fitted_.kind.timed:
        return
    from pybiooptim.sensor.evaluation.effects import fill_weights, usual_fill

    fitted, memory = model.fitted_, model.memory_
    old, weights = fitted.model.feature_map, fitted.fill_weights
    new = fitted.kind.trainer.plain_features(fitted.layout.is_measured, memory.rows, fitted.clock)
    hold = np.maximum(old.screen.hold, new.screen.patience)
    screen = replace(new.screen, typical=old.screen.typical, hold=hold)
    predictor = replace(fitted.model, feature_map=replace(old, screen=screen, start=new.start))
    weights = fill_weights(predictor, memory.labs, np.sqrt(weights))
    predictor = replace(
        predictor, usual_fill=usual_fill(predictor.feature_map, weights, memory.rows)
    )
    model.fitted_ = replace(fitted, model=predictor, fill_weights=weights)


def _sensor(old: dict[str, Any]) -> dict[str, Any]:
    settings, scheme = old["settings_"].fields, old["scores_"]["validation"]
    layout, clock, model = (settings[name].fields for name in ("layout", "clock", "model"))
    familiarity, spread = settings["familiarity"].fields, settings["spread"].fields
    timed = layout["time"] is not None
    kind = "unordered" if not timed else "batches" if scheme == "batch" else "stream"
    order = "row-order" if not timed else "shared-clock" if clock["shared"] else "separate-clocks"
    return {
        **_SENSOR_CONSTANTS,
        "kind": Record(kind, {}),
        "clock": Record(order, clock | {"lab_delay": clock["delay"]}),
        **{f"columns.{name}": value for name, value in layout.items()},
        **_inputs(model["history"].fields),
        "features.fill_weights": settings["missing_effects"] ** 2,
        "model.processes": model["trackers"],
        "model.ensemble": model["blend"],
        "model.correction": model["correction"],
        "model.floor": model["floor"],
        "model.lab_values": settings["labs_fitted"],
        "intervals.coverage": settings["coverage"],
        "intervals.quantile": settings["quantile"],
        "intervals.errors_kept": settings["recent"],
        "intervals.spread_weights": spread["weights"],
        "intervals.spread_base": spread["base"],
        "intervals.unaided": spread["unaided"],
        "status.stale_after": settings["stale_after"],
        **{f"status.familiar_{name}": value for name, value in familiarity.items()},
        "limits.rows": settings["rows_kept"],
        **_memory(old["memory_"].fields, clock),
        **_held_out(old["validation_"], scheme, timed),
    }


def _inputs(history: dict[str, Any]) -> dict[str, Any]:
    """A screen that lets every reading through."""
    count = len(history["typical"])
    endless = np.full(count, np.inf)
    return {
        "inputs.median": history["typical"], "inputs.held_for": history["hold"],
        "inputs.low": history["low"], "inputs.high": history["high"],
        "inputs.least": -endless, "inputs.most": endless, "inputs.silent_for": np.zeros(count),
        "inputs.stuck_after": endless, "inputs.rests_for": endless,
        "inputs.resting_value": np.full(count, np.nan),
        "inputs.variogram": np.ones((1, count)), "inputs.variogram_ages": np.ones(1),
        "features.lags": history["traces"], "features.step": history["step"],
    }  # fmt: skip


def _memory(memory: dict[str, Any], clock: dict[str, Any]) -> dict[str, Any]:
    rows, labs, until = memory["rows"].fields, memory["labs"].fields, clock["fitted_until"]

    def identity(prefix: str, part: dict[str, Any]) -> dict[str, Any]:
        # Batches followed one another in the order of their numbers, with the fit's below 0.
        batch, time = part["batch"], part["time"]
        fitted = time <= np.append(until, -np.inf)[np.minimum(batch, len(until))]
        arrival = np.where(fitted, batch - len(until), batch + 1)
        return {f"{prefix}.batch": batch, f"{prefix}.time": time, f"{prefix}.arrival": arrival}

    # One moment, (time, time) or (batch, time), parted the rows that were too old from the rest.
    major, minor = memory["horizon"]
    last, numbers = float(np.nextafter(minor, -np.inf)), memory["batches"].values()
    horizons = dict.fromkeys(numbers, last)
    if not clock["shared"]:
        horizons = {n: last if n == major else np.inf for n in numbers if n <= major}
    return {
        **identity("rows", rows), "rows.inputs": rows["x"], "rows.target": rows["y"],
        **identity("labs", labs), "labs.features": labs["x"], "labs.value": labs["y"],
        "labs.ensemble": labs["baseline"], "labs.scaled_error": labs["error"],
        "labs.fill_variance": np.zeros(len(labs["y"])),
        "labs.prediction": labs["y"] * np.nan, "labs.half_width": labs["y"] * np.nan,
        "memory.batches": memory["batches"], "memory.horizons": horizons if minor > -np.inf else {},
        "memory.labs_dropped": memory["forgotten"], "memory.digests": memory["digests"],
    }  # fmt: skip


def _held_out(validation: dict[str, Any], scheme: str, timed: bool) -> dict[str, Any]:
    held = validation["held"].fields
    unknown = held["y"] * np.nan
    fields = {name: held[name] for name in ("batch", "time", "part", "unaided", "linear")} | {
        "scheme": scheme, "batch_names": validation["batches"],
        "arrival": np.ones_like(held["batch"]), "row": held["place"],
        "value": held["y"], "aided": held["x"],
        "half_width": validation["widths"], "unaided_half_width": unknown,
        "last_lab": held["naive"], "mean": unknown if timed else held["naive"],
    }  # fmt: skip
    errors = np.abs(held["y"] - held["x"][:, 0])
    usual = max(float(np.quantile(errors, 0.9)), 1e-6 * float(np.abs(held["y"]).max()), 1e-300)
    return {"status.usual_error": usual} | {f"held_out.{k}": value for k, value in fields.items()}
