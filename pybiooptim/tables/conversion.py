"""From the cells of all the files to one typed table: what each column is, and who reads it."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pybiooptim._columns import find_column, plain_name
from pybiooptim.tables import cells, qualifiers, split_dates
from pybiooptim.tables.date_fields import elapsed_hours
from pybiooptim.tables.dates import DateReader, format_advice, formatted
from pybiooptim.tables.grid import Grid
from pybiooptim.tables.notes import Advice, Note, Refusal, counted, listed, refusal
from pybiooptim.tables.numbers import NumberReader
from pybiooptim.tables.options import Options

_NUMERIC = ("empty", "integer", "number", "day number")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except ValueError as error:
        note = error.note if isinstance(error, Refusal) else Note("unreadable", str(error))
        raise Refusal(note.changed(f"{path}: {note.text}", [str(path)])) from None


def _are_labels(sample: list[str], kind: str) -> bool:
    """Whether a column is text, and not values of this kind with a few slips and statuses."""
    values = [cell for cell in sample if cells.kind_of(cell) == kind]
    words = Counter(cell for cell in sample if cells.kind_of(cell) != kind)
    coded = [
        count for word, count in words.items() if re.search(r"\d", word) and word.count(" ") < 2
    ]
    if kind == "number" and all(re.fullmatch(r"[EL].*|.*\d ?[BDEHL]+", cell) for cell in values):
        return True  # vessels of 1.5L and 2.5L
    if not coded:  # a status such as "Shutdown" stands in for a value, however often
        are_states = 2 * len(words) <= words.total() and not all(map(str.isdigit, values))
        is_few = words.total() > len(values) and 2 * len(words) >= len(set(values))
        return is_few and not (are_states and len(set(values)) > 1)
    # A slip is rare and does not repeat, as "3b" does among runs 1, 2 and 3.
    repeats = max(coded) > 2 and all(map(str.isdigit, values))
    return repeats or sum(coded) > min(len(values) / 3, 1 + len(sample) / 10)


class Conversion:
    """The files' rows, one after the other. A column is of one kind in all of them."""

    def __init__(self, grids: dict[Path, Grid], options: Options) -> None:
        self.grids, self.options = grids, options
        self.starts = np.cumsum([0, *map(len, grids.values())])
        self.notes: list[Note] = []
        self.text, self.typed = self._stacked()
        self.date_parts = [find_column(self.text, name) for name in options.dates]
        self.forced = [find_column(self.text, name) for name in options.text]
        self.below: dict[str, np.ndarray] = {}
        self.learned: dict[str, Any] = {"qualities": []}  # to remember for the next file
        self.kinds = {name: self._kind(name) for name in self.text}

    def place(self, row: int) -> str:
        file = int(np.searchsorted(self.starts, row, side="right")) - 1
        path, grid = list(self.grids.items())[file]
        return f"line {grid.lines[row - self.starts[file]]} of {path}"

    def _note(self, kind: str, name: str, text: str, *advice: Advice) -> None:
        self.notes.append(Note(kind, text, *advice, places=[name]))

    def _stacked(self) -> tuple[dict[str, pa.Array], dict[str, pd.Series]]:
        grids = list(self.grids.values())
        files = [dict(zip(grid.names, grid.columns, strict=True)) for grid in grids]
        if len(files) == 1:
            return files[0], grids[0].typed
        text, typed = {}, {}
        for name in dict.fromkeys(name for file in files for name in file):
            pairs = zip(files, grids, strict=True)
            text[name] = pa.concat_arrays(
                [f.get(name, pa.nulls(len(g), "string")) for f, g in pairs]
            )
            starts = zip(grids, self.starts, strict=False)
            if parts := [
                g.typed[name].set_axis(range(s, s + len(g))) for g, s in starts if name in g.typed
            ]:
                typed[name] = pd.concat(parts).reindex(range(self.starts[-1]))
        return text, typed

    def _kind(self, name: str) -> str:
        column, known = self.text[name], self.options.kinds.get(plain_name(name))
        known = None if known in ("empty", "typed") else known
        role = [plain_name(part) == plain_name(name) for part in self.options.long]
        if any(role[-1:]):
            return "number"
        if name in self.forced or any(role) or known == "text":
            return "text"
        if name in self.typed and column.null_count == len(column):
            kind = {"M": "date", "f": "number", "i": "number"}.get(self.typed[name].dtype.kind)
            return self._number_kind(name, known) if kind == "number" else kind or "typed"
        if known in (None, *_NUMERIC) and cells.are_plain(cells.spread(column)):
            return (
                "text"
                if not known and self._are_typed_labels(name)
                else self._number_kind(name, known)
            )
        sample = self._telling_cells(column)
        kinds = Counter(map(cells.kind_of, sample))
        kind = max(cells.VALUES, key=kinds.__getitem__)
        if sample and all(cell.lower() in ("true", "false") for cell in sample):
            return "integer"
        if not kinds[kind] and (known or not sample):
            return known or "empty"
        if not known and (not kinds[kind] or _are_labels(sample, kind)):
            if kinds[kind] > len(sample) / 4:
                words = dict.fromkeys(cell for cell in sample if cells.kind_of(cell) != kind)
                self._note(
                    "text",
                    name,
                    f"Kept {name!r} as text, as it holds {listed(words or sample, 3)}.",
                )
            return "text"
        return self._number_kind(name, known) if kind == "number" else kind

    def _number_kind(self, name: str, known: str | None) -> str:
        is_day_number = known in ("date", "day number") or self.date_parts == [name]
        return "day number" if is_day_number else "number" if known == "number" else "integer"

    def _are_typed_labels(self, name: str) -> bool:
        """Whether numerals that were stored as text are meant as text, as 1.1 and 1.10 are."""
        column = self.text[name]
        if any("parquet" in grid.how for grid in self.grids.values()):
            return cells.are_plain(column)
        if (
            name not in self.typed
            or self._typed(name, float).notna().any()
            or not cells.are_plain(column)
        ):
            return False
        labels = column.unique().drop_null()
        is_padded = cells.matches(labels, "0[0-9]+").any()
        return is_padded or len(labels.cast(pa.float64()).unique()) < len(labels)

    def _telling_cells(self, column: pa.Array) -> list[str]:
        def telling(texts: list[str]) -> list[str]:
            return [
                c for c in texts if cells.kind_of(c) != "marker" and c not in self.options.missing
            ]

        sample = telling(cells.sample(column))
        if len(sample) < 20:  # the markers may have crowded the values out
            is_telling = cells.is_among(column, telling(column.unique().drop_null().to_pylist()))
            sample = cells.sample(column.filter(is_telling))
        return sample

    def _typed(self, name: str, kind: type) -> pd.Series:
        """The column's cells that its file stored as numbers, or as dates."""
        values = self.typed[name]
        if values.dtype == object:
            wanted = (int, float) if kind is float else kind
            values = values.where([isinstance(cell, wanted) for cell in values], None)
            return (
                values.astype(float) if kind is float else pd.to_datetime(values).dt.as_unit("us")
            )
        return values

    def _untyped(self, names: list[str], kind: type) -> tuple[dict[str, Any], dict[str, Any]]:
        """The text that is left to read, and the cells that need no reading."""
        typed = {name: self._typed(name, kind) for name in names if name in self.typed}
        text = {name: self.text[name] for name in names}
        text |= {
            name: cells.blank(text[name], own.notna().to_numpy()) for name, own in typed.items()
        }
        return text, typed

    def table(self) -> pd.DataFrame:
        self._apply_format()
        self._complete_times()
        values = self._numbers()
        dates = DateReader(self.options, self.place, self.notes)
        values |= dates.read(*self._untyped(self._named("date"), datetime.date))
        values |= self._durations()
        for name in self._named("text", "clock", "yearless"):
            values[name] = self._as_text(name)
        self._qualify(values)
        table = pd.DataFrame({name: values[name] for name in self.text}, copy=False)
        self._join_dates(table)
        for name, is_below in self.below.items():
            table[qualifiers.limit_column(name)] = table[name].where(is_below).astype(float)
        self.learned |= {
            "columns": self.kinds,
            "date_orders": dates.orders,
            "dates": self.date_parts,
            "censored": list(self.below),
        }
        return table

    def _named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def _apply_format(self) -> None:
        """Read the columns that are written in `date_format`."""
        found, pattern = False, self.options.date_format
        for name in [name for name in self.text if name not in self.forced]:
            is_named = split_dates.is_named_as_time(name) or name in self.date_parts
            if pattern and (is_named or self.kinds[name] not in ("empty", "integer", "number")):
                if (dates := formatted(self.text[name], pattern)) is not None:
                    if (is_lost := dates.isna() & cells.mask(self.text[name].is_valid())).any():
                        text = f"Read {counted(is_lost.sum(), 'cell')} in another format as missing"
                        self._note(
                            "no date", name, f"{text}, first on {self.place(is_lost.argmax())}."
                        )
                    self.typed[name], self.kinds[name] = dates, "date"
                    self.text[name], found = pa.nulls(len(dates), pa.string()), True
            elif is_named and self.kinds[name] == "text":
                sample = cells.sample(self.text[name], 5)
                if sample and all(len(re.findall(r"\d", cell)) > 5 for cell in sample):
                    text = f"Kept {name!r} as text, as {sample[0]!r} is in no known format."
                    self._note("date format", name, text, format_advice(sample[0]))
        if self.options.given["date_format"] and not found:
            raise refusal("date format", f"No column holds dates written as {pattern!r}.")

    def _complete_times(self) -> None:
        """Write out the dates that lack a year, and the times of day that lack a colon."""
        for name in self._named("yearless"):
            if self.options.year is None:
                text = f"Kept {name!r} as text: its dates have no year."
                self._note("no year", name, text, Advice("year", ..., "with the first row's"))
            else:
                self.text[name] = split_dates.with_year(self.text[name], self.options.year)
                self.kinds[name] = "date"
                self._note(
                    "year", name, f"Took the dates in {name!r} to start in {self.options.year}."
                )
        before = dict(zip(list(self.text)[1:], self.text, strict=False))
        for name in self._named(*_NUMERIC):
            is_told = self.options.kinds.get(plain_name(name)) == "clock"
            is_asked = self.date_parts[-1:] == [name] and len(self.date_parts) in (2, 4)
            if is_told or is_asked or split_dates.may_be_clock(name, before.get(name), self.kinds):
                column = self._as_arrow(name)
                if (clock := split_dates.with_colons(column, is_told, is_asked)) is not None:
                    self.text[name], self.kinds[name] = clock, "clock"
                    self.typed.pop(name, None)

    def _durations(self) -> dict[str, Any]:
        """The columns like 25:30:00 that count from a start, and so are no time of day."""
        found = {name: self.typed[name] for name in self._named("typed")}
        for name, own in found.items():
            if own.dtype.kind == "m" and self.options.kinds.get(plain_name(name)) in _NUMERIC:
                found[name], self.kinds[name] = own / pd.Timedelta(hours=1), "number"
        for name in self._named("clock", "hours"):
            hours = elapsed_hours(self.text[name])
            is_known = self.options.kinds.get(plain_name(name)) == "hours"
            if is_known or split_dates.is_named_as_elapsed(name) or (hours >= 25).any():
                self.kinds[name], found[name] = "hours", hours
                lost = np.isnan(hours).sum() - self.text[name].null_count
                others = f", and {counted(lost, 'other cell')} as missing" if lost else ""
                self._note("hours", name, f"Read the durations in {name!r} as hours{others}.")
        return found

    def _numbers(self) -> dict[str, Any]:
        text, typed = self._untyped(self._named(*_NUMERIC), float)
        files, marks = {}, {}  # type: dict[Path, Any], dict[Any, set[Any]]
        for (path, grid), start in zip(self.grids.items(), self.starts, strict=False):
            own = {name: column.slice(start, len(grid)) for name, column in text.items()}
            reader = NumberReader(own, grid, self.options)
            files[path] = reader, own
            marks.setdefault(reader.separator, set()).update({reader.mark} - {None})
        for reader, _ in reversed(files.values()):
            shown = marks[reader.separator]
            reader.fallback = next(iter(shown)) if len(shown) == 1 else None
            self.learned["decimal"] = self.options.decimal or reader.fallback
        found = {}
        for name in text:
            parts = []
            for path, (reader, own) in files.items():
                with naming(path):
                    parts.append(reader.read(name, own[name]))
            values, is_below = map(np.concatenate, zip(*parts, strict=True))
            if name in typed:
                values = np.where(typed[name].isna(), values, typed[name].astype(float))
            if is_below.any():
                self.below[name] = is_below
            found[name] = self._finish(name, self._without_codes(name, values, is_below))
        return found

    def _without_codes(self, name: str, values: np.ndarray, is_below: np.ndarray) -> np.ndarray:
        codes = [float(code) for code in self.options.missing if re.fullmatch(r"-?\d+\.?\d*", code)]
        if (is_code := (np.isinf(values) | np.isin(values, codes)) & ~is_below).any():
            text = (
                f"Read {counted(is_code.sum(), 'cell')} such as {values[is_code][0]:g} as missing"
            )
            self._note("codes", name, f"{text} in {name!r}.")
            values[is_code] = np.nan
        return values

    def _finish(self, name: str, values: np.ndarray) -> Any:
        """Numbers as the dates or whole numbers that they may be."""
        is_date = self.kinds[name] == "day number"
        if is_date or split_dates.is_named_as_date(name):
            if found := split_dates.dates_from_numbers(values, is_date):
                self.kinds[name] = "day number"
                self._note(
                    "day numbers", name, f"Read the numbers in {name!r} as dates: {found[1]}."
                )
                return found[0]
            if is_date and not np.isnan(values).all():
                raise refusal(
                    "no dates", f"{name!r} should hold dates, but has {np.nanmin(values):g}."
                )
        stored = self.typed.get(name)
        if (
            stored is not None
            and stored.dtype.kind in "if"
            and (stored.isna() == np.isnan(values)).all()
        ):
            self.kinds[name] = "number"
            return stored
        if self.kinds[name] == "integer" and (values == np.round(values)).all():
            if np.abs(values).max(initial=0) < 2**53:
                return values.astype(np.int64)
            if cells.characters(self.text[name]).isdigit():  # floats would merge long labels
                self.kinds[name] = "text"
        self.kinds[name] = "number" if self.kinds[name] == "integer" else self.kinds[name]
        return values

    def _as_arrow(self, name: str) -> pa.Array:
        """The column as text, also where its file holds none."""
        if name in self.typed and self.typed[name].dtype != object:
            return self.text[name].fill_null(pa.array(self.typed[name]).cast(pa.string()))
        return self.text[name]

    def _as_text(self, name: str) -> pd.Series:
        column = self._as_arrow(name)
        if self.options.missing:
            column = cells.blank(column, cells.is_among(column, self.options.missing))
        return cells.composed(column).to_pandas()

    def _qualify(self, values: dict[str, Any]) -> None:
        """Apply the columns that give a value's quality, or mark it as below a limit."""
        names, asked = list(self.text), self.options.quality
        given = find_column(names, asked[0]) if asked else None
        known = [given, *self.options.like.get("qualities", [])]
        free = [name for name in names if name not in self.forced]
        flags = [n for n in free if n in known or qualifiers.is_quality(n, self._as_arrow)]
        numeric = [name for name in self._named("empty", "integer", "number") if name not in flags]
        results = [find_column(names, name) for name in self.options.long[-1:]] or numeric
        for flag in [name for name in self._named("text", "empty") if name in free]:
            if (rows := qualifiers.rows_below(flag, self.text[flag])) is not None:
                values[flag], self.kinds[flag] = self._as_text(flag), "text"
                self.below.pop(flag, None)
                side = 1 if cells.matches(self.text[flag], "[<≤]=?").any() else -1
                for name in qualifiers.qualified(
                    flag, names, [n for n in results if n != flag], side
                ):
                    self.below[name] = rows | self.below.get(name, False)
                    values[name] = np.where(rows & np.isnan(values[name]), np.inf, values[name])
        for flag in flags:
            targets = qualifiers.of_quality(
                flag,
                flags,
                names,
                results,
                bool(self._named("date", "day number") or self.options.long),
            )
            rows = qualifiers.rows_not_good(self._as_arrow(flag), asked[1:] * (flag == given))
            for name in targets or (
                [n for n in results if n != self.options.time] * (flag == given)
            ):
                self.learned["qualities"] = list(dict.fromkeys([*self.learned["qualities"], flag]))
                if rows.any():
                    values[name] = np.where(rows, np.nan, values[name])
                    text = f"Read {counted(rows.sum(), 'value')} in {name!r} as missing, as {flag!r} is not good."
                    self._note("quality", name, text, Advice("text", [flag], "to keep them"))

    def _join_dates(self, table: pd.DataFrame) -> None:
        kinds = {n: "date" if k == "day number" else k for n, k in self.kinds.items()}
        remembered = self.options.like.get("dates", [])
        if not self.date_parts and all(name in table for name in remembered):
            self.date_parts = remembered
        if len(self.date_parts) == 1 and kinds[name := self.date_parts[0]] != "date":
            sample = cells.sample(self._as_arrow(name), 3)
            text = f"{name!r} holds no dates: {listed(sample)}."
            raise refusal("no dates", text, *map(format_advice, sample[:1]))
        sets = (
            [self.date_parts] if len(self.date_parts) > 1 else split_dates.find_parts(table, kinds)
        )
        for parts in sets:
            self.notes += split_dates.join_parts(
                table, parts, self.starts, self.place, self.options
            )
        dated = [name for name in table if table[name].dtype.kind == "M"]
        for name in dated[:1] if not sets else ():
            table[name] = split_dates.on_calendar_days(table[name], self.options.day_starts)
        for name in dated if any("sheet" in grid.how for grid in self.grids.values()) else ():
            # A spreadsheet's time is a fraction of a day, whose rounding errors add up.
            whole = table[name].dt.round("s")
            is_near = not ((whole - table[name]).abs() > pd.Timedelta("50ms")).any()
            if is_near and whole.nunique() == table[name].nunique():
                table[name] = whole
