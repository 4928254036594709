"""The commands that check on a sensor, and take back what it should not have learned."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from pybiooptim.cli import options, output
from pybiooptim.cli.messages import say, working
from pybiooptim.cli.running import changing, load_sensor, rows_to_learn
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
        output.print_json(vars(found))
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
    if bool(data) == bool(source.joined):
        raise ValueError("Give one file of the rows to forget, as DATA or with --lab.")
    with working("Forgetting"), changing(model) as sensor:
        before = len(sensor.typical_rows_)
        sensor.forget(rows_to_learn(source, sensor, data)[0]).save(model)
    withdrawn, found = before - len(sensor.typical_rows_), sensor.health()
    say(f"Withdrew {withdrawn:,} lab value(s).")
    if as_json:
        output.print_json({"withdrawn": withdrawn, "health": vars(found)})
    else:
        print(found)


COMMANDS = (health, forget)
