"""Several targets in one sensor: each has a sensor of its own, and every call goes to them all."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column
from pybiooptim._options import option
from pybiooptim._parameters import check_number, refuse
from pybiooptim.sensor.data.layout import column, has_column

_BY_TARGET = ("lab_delay", "lab_covers", "lab_starts", "lab_weight", "limit")


class ByTarget(dict[Any, Any]):
    """One result for each target. `print` words them in turn."""

    def __str__(self) -> str:
        return "\n\n".join(f"{target}: {part}" for target, part in self.items())


class Healths(ByTarget):
    """Each target's `Health`. The sensor is `ok` if all of them are."""

    @property
    def ok(self) -> bool:
        return all(health.ok for health in self.values())

    @property
    def reasons(self) -> list[str]:
        return [f"{target}: {why}" for target, health in self.items() for why in health.reasons]


def side_by_side(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, axis=1)


def with_shared(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """Recommendations, with the settings before the targets' parts and the verdict after them."""
    first = next(iter(tables.values()))
    shared = first.set_axis(pd.MultiIndex.from_product([first.columns, [""]]), axis=1)
    return pd.concat([shared.iloc[:, :-5], side_by_side(tables), shared.iloc[:, -2:]], axis=1)


def is_list(target: Any, table: pd.DataFrame) -> bool:
    """A tuple may also be one column's name."""
    return isinstance(target, list) or (isinstance(target, tuple) and target not in list(table))


def split(settings: dict[str, Any], table: pd.DataFrame) -> list[dict[str, Any]]:
    """The settings of each target's own sensor."""
    given = settings["target"] if is_list(settings["target"], table) else [settings["target"]]
    names = [column(table, target).name for target in given]
    if not names or len(set(names)) < len(names):
        refuse("target", given, "a column, or a list that names each column once")
    own = {name: by_target(name, settings[name], names) for name in _BY_TARGET}
    limits(settings["limit"], names)
    return [
        settings | {"target": target, "verbose": False} | {k: v[target] for k, v in own.items()}
        for target in names
    ]


def joint_state(parts: dict[Any, Any]) -> dict[str, Any]:
    """The fitted attributes of a sensor that has those parts. A note on all of them stands once."""
    notes = [
        note if all(note in other.notes_ for other in parts.values()) else f"{target}: {note}"
        for target, part in parts.items()
        for note in part.notes_
    ]
    curves = {
        f"{target}: {k}": v for target, part in parts.items() for k, v in part.curves_.items()
    }
    reading = next(iter(parts.values())).reading_
    return {
        "parts_": parts,
        "notes_": [*dict.fromkeys(notes)],
        "curves_": curves,
        "reading_": reading,
    }


def limits(limit: Any, targets: list[Any]) -> dict[Any, float | None]:
    found = by_target("limit", limit, targets)
    for own in found.values():
        if own is not None:
            check_number("limit", own, -np.inf)
    return {target: None if own is None else float(own) for target, own in found.items()}


def by_target(name: str, setting: Any, targets: list[Any]) -> dict[Any, Any]:
    """A setting is one value for all the targets, or a dict. One that it leaves out gets None."""
    if not isinstance(setting, Mapping):
        return dict.fromkeys(targets, setting)
    try:
        given = {find_column(targets, key): value for key, value in setting.items()}
    except ValueError as error:
        raise ValueError(f"{option(name)} names something that is no target. {error}") from None
    return dict.fromkeys(targets) | given


def with_every_target(table: pd.DataFrame, targets: list[Any]) -> pd.DataFrame:
    """A lab sheet may have only some of the targets. The others get empty columns."""
    absent = [target for target in targets if not has_column(table, target)]
    if len(absent) in (0, len(targets)):
        return table
    table = table.copy(deep=False)
    table[absent] = np.nan
    return table


def named_in(table: pd.DataFrame, targets: list[Any]) -> dict[Any, pd.DataFrame]:
    """Each target's rows: those with a value of it, and those with a value of none."""
    if len(targets) == 1:
        return {targets[0]: table}
    given = {
        name: column(table, name).notna().to_numpy() for name in targets if has_column(table, name)
    }
    blank = ~np.any([np.zeros(len(table), dtype=bool), *given.values()], axis=0)
    return {name: table[given[name] | blank] for name in given} or dict.fromkeys(targets, table)
