"""The model file in service. It is shared with other commands, and holds all that was answered."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._series import parse_times
from pybiooptim.service.answers import FlatAnswers, Observation, from_table, refusal
from pybiooptim.service.columns import SensorColumns, matcher
from pybiooptim.service.log import cleaned, log, log_once
from pybiooptim.storage import locked, save_version, version_name
from pybiooptim.storage.loading import load_sensor


class ServedModel:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.loads = 0  # counted, so that a feed can tell when the sensor has been replaced
        self._seen: Any = None
        self._refresh()

    def answer(
        self, records: list[Observation], before_saving: Callable[[FlatAnswers], None]
    ) -> FlatAnswers:
        """Answer and learn the records as `step` would, one after the other, and save."""
        if not records:
            self._refresh()
            return []
        with locked(self.path):
            self._refresh()
            # Should anything fail from here on, the file is what counts.
            seen, self._seen = self._seen, None
            answers, has_learned = self._step_through(self._table(records))
            before_saving(answers)
            if has_learned:
                save_version(self.sensor, self.path, "run")
            self._seen = self._fingerprint() if has_learned else seen
        return answers

    def refusal(self, reason: object) -> list[dict[str, Any]]:
        return refusal(self.columns.targets, self.version, cleaned(reason))

    def _fingerprint(self) -> bytes:
        """A model file starts with the checksum of its content. Its date may be too coarse."""
        with self.path.open("rb") as stream:
            return stream.read(1024)

    def _refresh(self) -> None:
        if (found := self._fingerprint()) == self._seen:
            return
        sensor = load_sensor(self.path)
        self.sensor, self._seen = sensor.set_params(verbose=False), found
        self.columns, self.version = SensorColumns.of(sensor), version_name(sensor)
        self.find, self.loaded_until = matcher(self.columns.every), self._last_reading()
        if self.loads:
            log(f"Read {self.path} again. It holds {self.version}.")
        self.loads += 1

    def _last_reading(self) -> Any:
        """Its date, if the sensor has dates. A lab value that came alone is no reading."""
        part = next(iter(self.sensor.sensors_.values()))
        rows = part.memory_.rows
        times = rows.time[~rows.sampled | ~np.isnan(rows.x).all(axis=1)]
        has_any = self.columns.dated and len(times)
        return part.layout_.instants(times.max(keepdims=True))[0] if has_any else None

    def _table(self, records: list[Observation]) -> pd.DataFrame:
        """Made under the lock, since a model that has just been replaced may want other keys."""
        every = self.columns.every
        for key in {key for record in records for key in record if self.find(key) is None}:
            log_once(f"Ignoring {key!r}, which is none of {every}.")
        named = [{self.find(key): cell for key, cell in record.items()} for record in records]
        return pd.DataFrame({n: [record.get(n) for record in named] for n in every}, dtype=object)

    def _step_through(self, table: pd.DataFrame) -> tuple[FlatAnswers, bool]:
        """Many rows at once are far quicker. A part that is refused is halved to find the row."""
        answers: FlatAnswers = []
        parts, has_learned = [table], False
        while parts:
            rows = parts.pop()
            try:
                if len(cuts := self._cuts(typed := self._typed(rows))):
                    ends = zip([0, *cuts], [*cuts, len(rows)], strict=True)
                    parts += reversed([rows.iloc[start:end] for start, end in ends])
                    continue
                said = self.sensor.step_through(typed)
            except (ValueError, TypeError, OverflowError) as error:
                if len(rows) > 1:
                    parts += [rows.iloc[len(rows) // 2 :], rows.iloc[: len(rows) // 2]]
                else:
                    log_once(f"Skipped the row {rows.iloc[0][self.columns.keys].tolist()}: {error}")
                    answers.append(self.refusal(error))
            else:
                answers += from_table(said, self.columns.targets, self.version)
                has_learned = True
                self._tell_of_ignored()
        return answers, has_learned

    def _typed(self, rows: pd.DataFrame) -> pd.DataFrame:
        if rows.isna().all(axis=1).any():
            raise ValueError(f"It has a value for none of {self.columns.every}.")
        typed = rows.infer_objects()
        for name, cells in typed.items():
            if cells.dtype == object and any(isinstance(cell, list | dict) for cell in cells):
                raise ValueError(f"{name!r} must be a single value.")
        if self.columns.time_kind == "duration":  # which JSON and most servers lack
            spans = typed[self.columns.time]
            unit = "s" if spans.dtype.kind in "iuf" else None
            typed[self.columns.time] = pd.to_timedelta(spans, unit=unit)
        elif self.columns.dated:  # once, rather than in each call of the sensor
            typed[self.columns.time] = parse_times(typed[self.columns.time])[1]
        return typed

    def _cuts(self, rows: pd.DataFrame) -> list[int]:
        """Where `replay` would tell a row of something that came only after it."""
        columns = self.columns
        if columns.time is None or len(rows) == 1:
            return []
        keys = pd.DataFrame({"time": self.sensor.layout_.read_times(rows)})
        times, is_reading = keys["time"].ffill(), rows[columns.measured].notna().any(axis=1)
        is_cut = (times.diff() < 0).to_numpy()
        if columns.batch is not None:
            keys["batch"] = pd.factorize(rows[columns.batch])[0]
            if not columns.dated:  # nothing else says which batch came first
                is_cut = is_cut | keys["batch"].diff().fillna(0).ne(0).to_numpy()
        # A lab value may join the reading of its time. Any other repeat is a correction.
        is_lab = rows[columns.targets].notna().any(axis=1).to_numpy()
        repeats = keys.duplicated().to_numpy() & is_reading.to_numpy()
        repeats |= keys.assign(is_lab=is_lab).duplicated().to_numpy()
        return np.flatnonzero(is_cut | repeats).tolist()

    def _tell_of_ignored(self) -> None:
        for target, part in self.sensor.sensors_.items():
            if part.last_update_.ignored:
                log(f"Not all was learned for {target}. {part.last_update_}")
