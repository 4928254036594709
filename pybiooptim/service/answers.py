"""Answers as a historian wants them: flat, with plain numbers and a quality."""

import math
from typing import Any

import pandas as pd

Observation = dict[Any, Any]  # a reading, a lab result or both, by column
FlatAnswer = dict[str, Any]  # for one target
FlatAnswers = list[list[FlatAnswer]]  # for each record, one for each target

NUMBERS = ("prediction", "lower", "upper", "p_above", "lab_age")
TEXTS = ("status", "reason", "quality", "version")
REFUSED = "refused"


def from_table(table: pd.DataFrame, targets: list[Any], version: str) -> FlatAnswers:
    """The answers in a result of `SoftSensor.replay`."""
    parts = {name: table[name] if table.columns.nlevels > 1 else table for name in targets}
    columns = (_of_target(part, name, version) for name, part in parts.items())
    return [list(row) for row in zip(*columns, strict=True)]


def refusal(targets: list[Any], version: str, reason: str) -> list[FlatAnswer]:
    empty = dict.fromkeys(name for name in NUMBERS if name != "p_above")
    said = dict(zip(TEXTS, (REFUSED, reason, "bad", version), strict=True))
    return [{"target": str(name), **empty, **said} for name in targets]


def _of_target(table: pd.DataFrame, target: Any, version: str) -> list[FlatAnswer]:
    columns = {"target": [str(target)] * len(table)}
    columns |= {name: _numbers(table[name]) for name in NUMBERS if name in table}
    columns |= {name: table[name].tolist() for name in ("status", "reason")}
    columns["quality"] = ["good" if status == "ok" else "bad" for status in columns["status"]]
    columns["version"] = [version] * len(table)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _numbers(values: pd.Series) -> list[Any]:
    """Six digits are more than any lab gives. A duration becomes seconds."""
    is_span = values.dtype.kind == "m"
    numbers, form = (values.dt.total_seconds(), ".3f") if is_span else (values, ".6g")
    return [float(format(x, form)) if math.isfinite(x) else None for x in numbers.tolist()]
