"""The commands that check on a sensor, renew it, and take back what it should not have learned."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import pybiooptim as pbo
from pybiooptim._progress import working
from pybiooptim.cli import options, output
from pybiooptim.cli.messages import say, tell
from pybiooptim.cli.sensors import changing, load_sensor
from pybiooptim.cli.sources import Source

UNWELL = 3


def health(model: options.ModelFile, as_json: options.Json = False) -> None:
    """Say whether a sensor is well. The exit status is 3 if it is not.

    \b
    Example:
      pybiooptim health cod.pbo
    """
    found = load_sensor(model).health()
    if as_json:
        output.print_json(found)
    else:
        print(found)
    if not found.ok:
        raise typer.Exit(UNWELL)


@options.reads_tables("lab")
def forget(
    source: Source,
    model: options.ModelFile,
    data: Annotated[
        list[Path] | None,
        Argument(metavar="DATA", help="Rows with the times, and batches, of the wrong values."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Withdraw lab values that were wrong, and save.

    Correct the lab sheet too, or the next update that is given it learns them again.

    \b
    Example:
      pybiooptim forget cod.pbo mistakes.csv
    """
    from pybiooptim.storage import save_version

    if bool(data) == bool(source.joined):
        raise ValueError("Give one file of the rows to forget, as DATA or with --lab.")
    with working("Forgetting"), changing(model) as sensor:
        before = len(sensor.typical_rows_)
        save_version(sensor.forget(source.rows_to_learn(sensor, data)[0]), model, "forget")
    withdrawn, found = before - len(sensor.typical_rows_), sensor.health()
    say(f"Withdrew {withdrawn:,} lab value(s).")
    if as_json:
        output.print_json({"withdrawn": withdrawn, "health": found})
    else:
        print(found)


def report(
    model: options.ModelFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default the model's name, ending in .html.")
    ] = None,
    limit: Annotated[
        str | None,
        Option(metavar="X", help="A limit to draw and back-test. By target: cod=125,ss=30."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a sensor's page: its health, predictions and inputs.

    \b
    Example:
      pybiooptim report cod.pbo --out cod.html --limit 50
    """
    from pybiooptim.report import write_report

    limits, sensor = options.limits(limit), load_sensor(model)
    out = out or model.with_suffix(".html")
    output.check_outputs([out], [model])
    with working("Drawing"):
        write_report(sensor, out, limits)
    if as_json:
        output.print_json({"file": str(out), "health": sensor.health()})
    else:
        say(f"Wrote {out}")


@options.reads_tables("lab", "instrument")
def refit(
    source: Source,
    model: options.ModelFile,
    data: options.Data,
    force: Annotated[
        bool, Option("--force", help="Accept files that correct many remembered rows.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Fit again, and replace the sensor if that is clearly better.

    The two are compared on lab values that neither has seen. The sensor stays in service meanwhile.

    \b
    Example:
      pybiooptim refit cod.pbo readings.csv --lab lab.xlsx
    """
    from pybiooptim.sensor import succession
    from pybiooptim.storage import save_version, version_name

    sensor = load_sensor(model)
    name = version_name(sensor)
    output.check_outputs([model], source.files(data, sensor.reading_))
    with working("Refitting"):
        table = source.read_for(sensor, data)
        found = succession.refit(sensor, table, force=force)
    if found.replaced:
        # It may have learned more during the fit, which took no lock.
        with changing(model) as current:
            if version_name(current) != name:
                raise ValueError(f"{model} was given another fit meanwhile. Run refit again.")
            save_version(succession.hand_over(current, found.challenger), model, "refit")
    notes = [
        str(note) for note in (found.sensor.notes_ if found.replaced else table.attrs["notes"])
    ]
    tell(notes)
    if as_json:
        facts = {"replaced": found.replaced, "comparisons": found.comparisons}
        output.print_json(facts | {"version": version_name(found.sensor), "notes": notes})
    elif found.replaced:
        print(found, found.sensor.summary(), sep="\n\n")
    else:
        print(found)


def rollback(
    model: options.ModelFile,
    to: Annotated[
        str | None,
        Option(metavar="N", help="A number from --list, or a command to undo, such as refit."),
    ] = None,
    listing: Annotated[bool, Option("--list", help="List the kept versions.")] = False,
    exact: Annotated[
        bool, Option("--exact", help="Do not keep the rows that were learned since.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Put the previous model back. A second rollback undoes the first.

    \b
    Example:
      pybiooptim rollback cod.pbo
    """
    from pybiooptim import storage

    if listing:
        if to or exact:
            raise ValueError("--list changes nothing, so it takes neither --to nor --exact.")
        _list_versions(model, as_json)
        return
    chosen = storage.rollback(model, to, exact=exact)
    facts = _facts(model)
    if as_json:
        output.print_json({"restored": chosen.number, "before": chosen.replaced_by, **facts})
        return
    print(
        f"Restored version {chosen.number}, saved {chosen.saved:%Y-%m-%d %H:%M} and replaced by "
        f"{chosen.replaced_by}. Another rollback undoes this."
    )
    if facts["fit"]:
        print(pbo.load(model).health())


def _list_versions(model: Path, as_json: bool) -> None:
    import pandas as pd

    from pybiooptim.storage import kept_versions

    rows = [
        {"number": kept.number, "saved": f"{kept.saved:%Y-%m-%d %H:%M}", "before": kept.replaced_by}
        | _facts(kept.path)
        for kept in kept_versions(model)
    ]
    if not rows:
        model.expanduser().stat()  # a mistyped name is an error, not an empty list
    if as_json:
        output.print_json({"in_service": _facts(model), "versions": rows})
        return
    now = {"number": "in service", "saved": None, "before": None} | _facts(model)
    print(output.as_text(pd.DataFrame([now, *rows])))


def _facts(path: Path) -> dict[str, Any]:
    """What tells one version from another. A file that holds no sound sensor has none of it."""
    from pybiooptim.storage import version_name

    try:
        sensor = load_sensor(path)
    except ValueError, OSError:
        return dict.fromkeys(["fit", "newest_reading", "well"])
    found = [part.health() for part in sensor.sensors_.values()]
    well = all(each.ok for each in found)
    return {"fit": version_name(sensor), "newest_reading": found[0].as_of, "well": well}


COMMANDS = (health, report, forget, refit, rollback)
