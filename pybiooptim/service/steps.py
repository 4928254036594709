"""Which steps are over, and their values as the sensor's rows."""

from typing import Any, NamedTuple

import pandas as pd

from pybiooptim.service.answers import Observation
from pybiooptim.service.clock import MICROSECOND, PlantClock
from pybiooptim.service.columns import SensorColumns
from pybiooptim.tables.long import gather, step_ends


class Step(NamedTuple):
    time: int
    is_lab: bool
    batch: str
    record: Observation


def last_end(time: int, step: int | None) -> int:
    """The end of the last step that is over at `time`."""
    return time if step is None else int(_ends(pd.Series([time + 1]), step)[0]) - step


def reading_steps(
    values: pd.DataFrame, step: int | None, columns: SensorColumns, clock: PlantClock
) -> list[Step]:
    """Each step that has a waiting value. Numbers are averaged, and of texts the last stands."""
    values = values.assign(end=_ends(values["time"], step))
    values = values[values.groupby(["batch", "end"])["waits"].transform("any")]
    is_text = values["tag"].isin([str(name) for name in columns.texts])
    numbers = values.assign(time=_dates(values["time"]), value=values["value"].mask(is_text))
    table = gather(numbers, step and step * MICROSECOND)
    batches, ends = (table.index.get_level_values(level) for level in ("batch", "time"))
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    cells = dict(zip(zip(batches, _stamps(ends), strict=True), rows, strict=True))
    for row in values[is_text].dropna(subset="value").itertuples():
        cells[row.batch, row.end][row.tag] = row.value
    return _steps(cells, False, columns, clock)


def lab_steps(values: pd.DataFrame, columns: SensorColumns, clock: PlantClock) -> list[Step]:
    """Lab values keep their own times. One that was learned may have been withdrawn since."""
    is_target = values["tag"].isin([str(name) for name in columns.targets])
    news = values[is_target & values["waits"]]
    cells: dict[Any, Observation] = {
        key: {} for key in zip(news["batch"], news["time"], strict=True)
    }
    for row in values[values["waits"] | ~is_target].itertuples():
        cells.get((row.batch, row.time), {})[row.tag] = row.value
    return _steps(cells, True, columns, clock)


def _steps(
    cells: dict[Any, Observation], is_lab: bool, columns: SensorColumns, clock: PlantClock
) -> list[Step]:
    steps, names = [], [(name, str(name)) for name in columns.every]
    for (batch, time), own in cells.items():
        record = {name: own[tag] for name, tag in names if tag in own}
        if columns.dated:
            record[columns.time] = clock.own(time)
        if columns.batch is not None:
            record[columns.batch] = batch or None
        steps.append(Step(time, is_lab, batch, record))
    return steps


def _ends(times: pd.Series, step: int | None) -> Any:
    return times if step is None else _stamps(step_ends(_dates(times), step * MICROSECOND))


def _dates(stamps: pd.Series) -> pd.Series:
    return stamps.astype("M8[us]")


def _stamps(dates: Any) -> list[int]:
    return list(dates.to_numpy("M8[us]").astype("int64").tolist())
