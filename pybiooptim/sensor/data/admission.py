"""Admission: the one gate that refuses rows which would spoil a sensor or flatter its score."""

import warnings

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column, plain_name
from pybiooptim._options import option
from pybiooptim._series import parse_times
from pybiooptim._types import Booleans, Floats
from pybiooptim.sensor.data.clock import DAY, Clock, SharedClock
from pybiooptim.sensor.data.layout import Layout, column, has_column, lookalikes
from pybiooptim.sensor.data.reading import is_lab_sheet
from pybiooptim.sensor.data.records import Readings, count, differs, locate
from pybiooptim.sensor.data.screening import Screen
from pybiooptim.tables import lab_columns
from pybiooptim.tables.clocks import are_days

FEWEST_LABS = 4
# So many rows may be corrected in one go, however few the table has.
_A_FEW_ROWS, _A_FEW_LABS = 3, 8


def check_inputs_are_online(layout: Layout, table: pd.DataFrame, rows: Readings) -> None:
    """An input from the lab is known as late as the target, but would be used at once."""
    from_sheet = {plain_name(name) for name in lab_columns(table)}
    is_sparse = layout.timed and FEWEST_LABS <= count(rows.sampled) <= len(rows) / 2
    measured = set(layout.measured)
    for name, values in layout.by_input(rows.x).items():
        read = ~np.isnan(values)
        with_lab = count(read & rows.sampled)
        only_with_lab = with_lab >= max(0.95 * count(read), count(rows.sampled) / 2)
        if name in measured and (plain_name(name) in from_sheet or (is_sparse and only_with_lab)):
            raise ValueError(
                f"The input {name!r} comes with the lab values, so it is not known when the "
                "prediction is needed, and the score would flatter. Leave it out or, if it is "
                f"known at once, join it as an instrument ({option('instrument')})."
            )


def check_sample_times(
    layout: Layout, table: pd.DataFrame, rows: Readings, step: float, learned: Floats
) -> None:
    """A date alone does not say which of the day's readings a sample goes with, or when it is due.

    If some lab values that were `learned` are from the same time of day, it is the lab's habit.
    """
    if layout.sampler or not layout.origin or step >= DAY or not rows.sampled.any():
        return
    if is_lab_sheet(layout, table):
        lacks_times = "reading" in table.attrs and are_days(
            parse_times(column(table, layout.time))[1]
        )
    else:
        notes = table.attrs.get("notes", ())
        lacks_times = any(getattr(note, "kind", None) == "midnight" for note in notes)
        lacks_times &= plain_name(layout.target) in map(plain_name, lab_columns(table))
    apart = np.abs((learned - rows.time[rows.sampled][0] + DAY / 2) % DAY - DAY / 2)
    summer_time = 3600.0 * (layout.time_kind == "zoned")
    if lacks_times and not np.isin(apart.round(), (0.0, summer_time)).any():
        raise ValueError(
            f"The lab's dates have no time of day, but the readings come every "
            f"{layout.describe_span(step)}. Give the sampling times or, in the fit, say what a "
            f"sample covers: {option('lab_covers', '24h')} for a day's composite, or "
            f"{option('lab_covers', 0)} for a grab sample, each with "
            f"{option('lab_starts', '08:00')} unless it starts at midnight."
        )


def check_enough(layout: Layout, rows: Readings, pending: int) -> None:
    if (labs := count(rows.sampled)) < FEWEST_LABS:
        waiting = f" ({pending} more are not yet due: check {option('lab_delay')})" * bool(pending)
        raise ValueError(
            f"{labs} lab value(s) of {layout.target!r} with readings are too few{waiting}: "
            f"a sensor needs at least {FEWEST_LABS}."
        )
    if count(rows.sampled & ~rows.censored) < FEWEST_LABS:
        raise ValueError(
            f"Nearly all lab values of {layout.target!r} are below their detection limit, or above "
            f"the lab's range: a sensor needs at least {FEWEST_LABS} that were measured."
        )
    for name, empty in layout.by_input(np.isnan(rows.x)).items():
        if empty.all():
            raise ValueError(f"The input {name!r} has no values in the rows to be fitted.")


def check_repeats(layout: Layout, overruled: Booleans) -> None:
    """A few repeated times are corrections, or the clocks going back. Many are several runs."""
    if count(overruled) > max(len(overruled) / 4, _A_FEW_ROWS):
        raise ValueError(
            f"{count(overruled):,} of {len(overruled):,} rows repeat a value of {layout.time!r} "
            f"with other readings. If time restarts with each run, give {option('batch')} in the "
            f"fit; if the rows have no order, leave {option('time')} out."
        )


def check_targets_are_there(layouts: list[Layout], table: pd.DataFrame) -> None:
    """Readings may come without a target. Under another name, it would never be learned."""
    absent = [layout for layout in layouts if not has_column(table, layout.target)]
    if lab_columns(table) and len(absent) == len(layouts):
        find_column(table.columns, layouts[0].target)
    for layout in absent:
        if alike := [
            name for name in lookalikes(table, layout) if name not in layout.other_columns
        ]:
            warnings.warn(
                f"There is no column {layout.target!r}, so no lab value is learned. If "
                f"{alike[0]!r} is the target, rename it.",
                UserWarning,
                stacklevel=4,
            )


def check_no_stray_times(layout: Layout, clock: Clock, rows: Readings) -> None:
    """For a fit: rows dated far ahead would put all that comes before them in the fitted period."""
    for times in _timelines(clock, rows):
        breaks = np.diff(times)
        after = np.arange(len(breaks), 0, -1)
        is_long = breaks > np.maximum(times[:-1] - times[0], 50 * clock.step)
        is_stray = is_long & (after <= max(_A_FEW_ROWS, len(times) / 50)) & (after < len(times) / 4)
        for place in np.flatnonzero(is_stray | _lands_in_future(layout, times))[:1]:
            raise ValueError(
                f"{_jump(layout, *times[place : place + 2])}, for the last {after[place]:,} "
                "row(s). Correct their times, or leave them out."
            )


def check_no_jump(layout: Layout, clock: Clock, stored: Readings, rows: Readings) -> None:
    """For an update: rows dated far ahead would push all others out of the memory."""
    for batch in [None] if isinstance(clock, SharedClock) else np.unique(rows.batch):
        known, given = (
            r.time if batch is None else r.time[r.batch == batch] for r in (stored, rows)
        )
        if not len(known) or not (given > known.max()).any():
            continue
        times = np.r_[known.max(), np.sort(given[given > known.max()])]
        # Plain numbers have no unit to judge a shutdown by.
        longest = max(8 * np.ptp(stored.time), 3000 * clock.step)
        if layout.time_kind != "number":
            longest = max(730 * DAY, 50 * clock.step)
        for place in np.flatnonzero((np.diff(times) > longest) | _lands_in_future(layout, times))[
            :1
        ]:
            raise ValueError(
                f"{_jump(layout, *times[place : place + 2])}. Correct the times or, after so long "
                f"a shutdown, fit again or give {option('force', True)}."
            )


def check_no_rewrite(
    layout: Layout, screen: Screen, step: float, stored: Readings, rows: Readings
) -> None:
    """Refuse another run that comes under the times and the name of one that is stored."""
    if not len(stored):
        return
    clashes = _other_readings(screen, layout.is_measured, step, stored, rows)
    own_batches = count(np.isin(stored.batch, rows.batch[clashes]))
    before = locate(stored.keys, rows.keys)
    replaced = rows.sampled & (before >= 0) & stored.sampled[before] & (stored.y[before] != rows.y)
    # Alone, a row that changes both its readings and its lab value is no correction either.
    tolerated = max(min(len(rows), own_batches) / 4, _A_FEW_ROWS)
    rewrites = count(clashes) > tolerated or (len(rows) == 1 and (clashes & replaced).all())
    if rewrites or count(replaced) > max(count(rows.sampled) / 2, _A_FEW_LABS):
        first = layout.describe_time(rows.time[clashes | replaced][0])
        raise ValueError(
            f"These rows would replace {count(clashes):,} stored reading(s) and "
            f"{count(replaced):,} lab value(s) with others, from {first} on. If they are another "
            f"run, give it a batch name of its own; if corrections, give {option('force', True)}."
        )


def check_not_all_too_old(layout: Layout, stored: Readings, rows: Readings, old: Booleans) -> None:
    if len(rows) and old.all() and not layout.without_readings(np.isnan(rows.x)).all():
        newest = layout.describe_time(stored.time.max())
        raise ValueError(
            f"Every row is older than the sensor's memory, which has reached {newest}, so nothing "
            "can be learned. Check the times of these rows, and of those given before."
        )


def _other_readings(
    screen: Screen, measured: Booleans, step: float, stored: Readings, rows: Readings
) -> Booleans:
    """Rows at about the time of a stored one, with other values in most inputs that move.

    A correction changes an input or two, and a lab sample copies the reading before it.
    """
    moving = measured & np.isfinite(screen.stuck_after)
    moving = moving if moving.any() else measured
    after = np.searchsorted(stored.keys, rows.keys)
    near, alike = np.zeros((2, len(rows)), dtype=bool)
    for place in (after - 1).clip(0), after.clip(max=len(stored) - 1):
        same_batch, apart = stored.batch[place] == rows.batch, stored.time[place] - rows.time
        theirs, own = stored.x[place][:, moving], rows.x[:, moving]
        both = ~np.isnan(theirs) & ~np.isnan(own)
        changed = (both & differs(theirs, own)).sum(axis=1) > both.sum(axis=1) / 2
        near |= same_batch & (np.abs(apart) <= step / 2) & changed
        alike |= same_batch & (np.abs(apart) <= 2 * step) & both.any(axis=1) & ~changed
    is_inside = (after < len(stored)) & (
        stored.batch[after.clip(max=len(stored) - 1)] == rows.batch
    )
    return near & ~alike & is_inside


def _timelines(clock: Clock, rows: Readings) -> list[Floats]:
    if isinstance(clock, SharedClock):
        return [np.sort(rows.time)]
    return np.split(rows.time, np.flatnonzero(np.diff(rows.batch)) + 1)


def _lands_in_future(layout: Layout, times: Floats) -> Booleans:
    """Breaks of over a month that lead from the past to a day that has not come yet."""
    if not layout.origin:
        return np.zeros(len(times[1:]), dtype=bool)
    origin = pd.Timestamp(layout.origin)
    tomorrow = (pd.Timestamp.now(origin.tz) - origin).total_seconds() + DAY
    is_long = np.diff(times) > max(
        32 * DAY, 3 * float(np.median(np.diff(times))) * (len(times) > 2)
    )
    return is_long & (times[:-1] <= tomorrow) & (times[1:] > tomorrow)


def _jump(layout: Layout, start: float, end: float) -> str:
    return (
        f"{layout.time!r} jumps by {layout.describe_span(end - start)}, from "
        f"{layout.describe_time(start)} to {layout.describe_time(end)}"
    )
