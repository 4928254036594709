"""Format 2 to 3, which has composites, censored results, labels, limits and several targets."""

from typing import Any

import numpy as np

from pybiooptim.storage.schema import Record

_SETTINGS = dict.fromkeys(["lab_covers", "lab_starts", "lab_weight", "limit"])


def convert(record: Record) -> Record:
    if record.kind == "forest":
        return Record("forest", record.fields | {"flat_from": None, "flat_to": None})
    if record.kind != "sensor":
        return record
    old = {name.removeprefix("fitted."): value for name, value in record.fields.items()}
    added = _sensor(old) if "labs.value" in old else {}
    return Record(
        "sensor", record.fields | _SETTINGS | {f"fitted.{k}": v for k, v in added.items()}
    )


def _sensor(old: dict[str, Any]) -> dict[str, Any]:
    parts = ("rows", "labs", "held_out")
    return {
        "columns.labels": {}, "columns.sampler": None, "inputs.sampler": None,
        "model.blend": None,
        "features.progress": None, "status.familiar_damping": None, "intervals.spread_power": 1.0,
        **{f"{part}.margin": np.zeros(len(old[f"{part}.time"])) for part in parts},
        "labs.scaled_error": old["labs.scaled_error"] * _signs(old),
    }  # fmt: skip


def _signs(old: dict[str, Any]) -> Any:
    """Errors were stored without a sign. Where no prediction shows it, the two signs take turns."""
    y, said = old["labs.value"], old["labs.prediction"]
    held = dict(zip(old["held_out.value"], old["held_out.aided"][:, 0], strict=True))
    said = np.where(np.isnan(said), [held.get(value, np.nan) for value in y], said)
    return np.where(np.isnan(said), (-1.0) ** np.arange(len(y)), np.where(y < said, -1.0, 1.0))
