"""The commands that run a saved sensor on new rows."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pybiooptim as pbo
from pybiooptim._columns import find_column
from pybiooptim._progress import working
from pybiooptim.cli import options, output
from pybiooptim.cli.messages import say, tell
from pybiooptim.cli.sensors import changing, is_sensor, load_sensor
from pybiooptim.cli.sources import Source, has_any

_MOST_REPEATS = 2000


@options.reads_tables("instrument")
def predict(
    source: Source,
    model: options.ModelFile,
    data: options.Data,
    out: options.CsvOut = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Predict each row, with its interval and status. The model does not change.

    \b
    Example:
      pybiooptim predict cod.pbo today.csv --out predictions.csv
    """
    loaded = pbo.load(model) if limit is None else load_sensor(model)
    table = _new_rows(source, model, loaded, data, out)
    with working("Predicting"):
        if is_sensor(loaded):
            rows = _keyed(loaded, table, loaded.predict(table, limit=options.limits(limit)))
        else:
            rows = _regressor_predictions(loaded, table)
    _finish(table, rows, out, as_json)


@options.reads_tables("lab", "instrument")
def update(
    source: Source,
    model: options.ModelFile,
    data: Annotated[
        list[Path] | None,
        Argument(metavar="DATA", help="New readings. Leave out to learn only --lab."),
    ] = None,
    out: options.CsvOut = None,
    force: Annotated[
        bool, Option("--force", help="Accept a jump of years, or many corrected rows.")
    ] = False,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """The daily job: predict new rows, learn lab values, save.

    Each row is predicted only from lab values that were due by its time. Giving the same rows
    twice does no harm, so the file may keep growing. Of its old rows, the newest 2,000 are listed.

    \b
    Example:
      pybiooptim update cod.pbo today.csv --lab lab.xlsx --out predictions.csv
    """
    from pybiooptim.storage import save_version

    if not data and list(source.joined) != ["lab"]:
        raise ValueError("Give a file of new readings, or --lab with a lab sheet.")
    with working("Updating"), changing(model) as sensor:
        output.check_outputs([out], [model, *source.files(data or [], sensor.reading_)])
        table, is_reading = source.rows_to_learn(sensor, data)
        limits = options.limits(limit)
        said = sensor.step_through(table, force=force, limit=limits, most_repeats=_MOST_REPEATS)
        rows = _keyed(sensor, table.loc[said.index], said)[is_reading[said.index]]
        # Saved first, so that a closed pipe loses nothing that was learned.
        save_version(sensor, model, "update")
    if unlisted := len(table) - len(said):
        say(f"Note: {unlisted:,} old row(s), given before, are not listed.")
    health = sensor.health()
    say(str(sensor.last_update_))
    say(str(health))
    _finish(table, rows, out, as_json, update=sensor.last_update_, health=health)


@options.reads_tables("instrument")
def recommend(
    source: Source,
    model: options.ModelFile,
    data: options.Data,
    adjust: Annotated[str, Option(metavar="COL", help="The input that can be set.")],
    within: Annotated[str, Option(metavar="LOW,HIGH", help="Its least and greatest setting.")],
    at_most: Annotated[
        str | None,
        Option(metavar="X", help="The upper limit, or each target's: toc=3,turbidity=2."),
    ] = None,
    at_least: Annotated[str | None, Option(metavar="X", help="The lower limit, likewise.")] = None,
    follows: Annotated[
        list[str] | None,
        Option(metavar="A,B", help='Inputs that the setting itself moves; "" for none.'),
    ] = None,
    out: options.CsvOut = None,
    as_json: options.Json = False,
) -> None:
    """Find each row's least setting that meets a limit.

    The whole interval must meet it. Plant records show correlation, which need not be the response
    to a dose, so confirm a new setting with a trial.

    \b
    Example:
      pybiooptim recommend jar.pbo water.csv --adjust dose --within 0,80 --at-most 2 --follows ph
    """
    try:
        low, high = map(float, within.split(","))
    except ValueError:
        raise ValueError(f"--within {within} must be two numbers, such as 0,80.") from None
    limits = options.limits(at_most, "at_most"), options.limits(at_least, "at_least")
    sensor = load_sensor(model)
    table = _new_rows(source, model, sensor, data, out)
    moving = None if follows is None else options.names(follows, sensor.layout_.inputs)
    with working("Searching"):
        found = sensor.recommend(table, adjust, (low, high), *limits, moving)
    if found.columns.nlevels > 1:  # the parts repeat the columns that they share
        found = found[[(top, own) for top, own in found if (own, "") not in found.columns]]
    _finish(table, _keyed(sensor, table, found), out, as_json)


@options.reads_tables("instrument")
def explain(
    source: Source,
    model: options.ModelFile,
    data: options.Data,
    out: options.CsvOut = None,
    as_json: options.Json = False,
) -> None:
    """Show what each input and the lab correction add to each prediction.

    \b
    Example:
      pybiooptim explain cod.pbo today.csv --out parts.csv
    """
    sensor = load_sensor(model)
    table = _new_rows(source, model, sensor, data, out)
    with working("Explaining"):
        parts = sensor.explain(table)
    _finish(table, _keyed(sensor, table, parts), out, as_json)


@options.reads_tables()
def forecast(
    source: Source,
    model: options.ModelFile,
    ahead: Annotated[
        str, Argument(metavar="AHEAD", help="A number of steps, or a span such as 7D.")
    ],
    plan: Annotated[
        Path | None,
        Option(metavar="FILE", help="The inputs that are known ahead, by time or by step."),
    ] = None,
    out: options.CsvOut = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Forecast each step after the newest reading that the sensor was given.

    \b
    Example:
      pybiooptim forecast gas.pbo 7D --plan feed.csv --out week.csv
    """
    sensor = load_sensor(model)
    output.check_outputs([out], [model, *filter(None, [plan])])
    known = source.readings_for([plan], sensor.reading_) if plan else None
    with working("Forecasting"):
        rows = sensor.forecast(ahead, known, limit=options.limits(limit))
    _finish(known, _flat(rows).reset_index(allow_duplicates=True), out, as_json)


def _flat(results: Any) -> Any:
    """A file has one row of names, so several targets' columns are named like cod_lower."""
    if results.columns.nlevels == 1:
        return results
    return results.set_axis([f"{top}_{own}" if own != "" else top for top, own in results], axis=1)


def _new_rows(source: Source, path: Path, model: Any, data: list[Path], out: Path | None) -> Any:
    output.check_outputs([out], [path, *source.files(data, getattr(model, "reading_", None))])
    return source.read_for(model, data)


def _keyed(sensor: Any, table: Any, results: Any) -> Any:
    """The results, after the batch and time that say which row each belongs to."""
    import pandas as pd

    results = _flat(results)
    named = dict.fromkeys([sensor.layout_.batch, sensor.layout_.time])
    keys = [find_column(table, key) for key in named if key is not None and has_any(table, [key])]
    return pd.concat([table[keys].rename(columns=dict.fromkeys(results, "key")), results], axis=1)


def _regressor_predictions(model: Any, table: Any) -> Any:
    import pandas as pd

    if not hasattr(model, "feature_names_in_"):
        raise ValueError(
            f"This {type(model).__name__} does not know its columns' names. Fit it on a DataFrame."
        )
    names = list(model.feature_names_in_)
    x = table[[find_column(table, name) for name in names]].set_axis(names, axis=1)
    complete = x.dropna()
    values = pd.DataFrame(model.predict(complete if len(complete) else x), complete.index)
    labels = ["prediction"] if values.shape[1] == 1 else [f"prediction_{n + 1}" for n in values]
    return values.set_axis(labels, axis=1).reindex(table.index)


def _finish(table: Any, rows: Any, out: Path | None, as_json: bool, **more: Any) -> None:
    notes = [] if table is None else table.attrs["notes"]
    tell(notes)
    output.write_table(rows, out, as_json, notes=[str(note) for note in notes], **more)


COMMANDS = (predict, update, forecast, explain, recommend)
