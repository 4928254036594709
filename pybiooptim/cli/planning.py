"""The command that plans experiments."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pybiooptim as pbo
from pybiooptim.cli import options, output
from pybiooptim.cli.messages import tell
from pybiooptim.cli.sources import Source

_FORMS = (
    "heat=26:38 (a range), feeds=1:5:1 (in steps), sugar=glucose,starch (levels) or ph=7 (held)"
)
_MOST_STEPS = 10_000
# Such as 26-38 or 5,5:7,5, which would otherwise pass for the names of levels.
_MISTYPED_RANGE = re.compile(r'[^"]*:[^"]*|-?[\d.]+\s*(-|–|~|\.\.|to|\s)\s*-?[\d.]+|[(\[].*\d[)\]]')


@options.reads_tables()
def suggest(
    source: Source,
    target: Annotated[str, Option(metavar="COL", help="The result to improve.")],
    factor: Annotated[list[str], Option(metavar="COL=VALUES", help=f"Once for each: {_FORMS}.")],
    data: Annotated[
        list[Path] | None, Argument(metavar="[RUNS]", help="The runs so far, if there are any.")
    ] = None,
    n: Annotated[int, Option("--n", "-n", metavar="N", help="How many runs to plan.")] = 5,
    maximize: Annotated[
        bool, Option("--maximize/--minimize", help="Whether a high result is good.")
    ] = True,
    seed: Annotated[int, Option(metavar="N", min=0, help="Another gives other runs.")] = 0,
    out: options.CsvOut = None,
    as_json: options.Json = False,
) -> None:
    """Plan the next experiments, with an empty column for their results.

    \b
    Example:
      pybiooptim suggest runs.csv --target titre --factor heat=26:38 --factor ph=5.5:7.5 -n 5
    """
    from pybiooptim._columns import find_column

    bounds = dict(map(_read_factor, factor))
    if len(bounds) < len(factor):
        raise ValueError("--factor names one column twice.")
    output.check_outputs([out], source.files(data or []))
    runs, notes = None, []
    if data:
        runs = source.readings_for(data, None)
        target, notes = find_column(runs.columns, target), runs.attrs["notes"]
    tell(notes)
    planned = pbo.suggest(runs, target, bounds, n, maximize=maximize, rng=seed)
    planned[target] = float("nan")
    output.write_table(planned, out, as_json, notes=notes)


def _read_factor(text: str) -> tuple[str, Any]:
    name, _, values = (part.strip() for part in text.partition("="))
    ends = [_number(end) for end in values.split(":")]
    if name and None not in ends and len(ends) in (2, 3):
        return name, tuple(ends) if len(ends) == 2 else _steps(text, *ends)
    levels = options.names(values)
    if not name or not levels or _MISTYPED_RANGE.fullmatch(values):
        raise ValueError(
            f"--factor {text!r} must look like {_FORMS}. A level that looks like a range needs "
            "double quotes."
        )
    numbers = [_number(level) for level in levels]
    return name, levels if None in numbers else set(numbers)


def _number(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return None


def _steps(text: str, low: float, high: float, step: float) -> set[float]:
    if not (0 < step < float("inf") and 0 <= (high - low) / step <= _MOST_STEPS):
        raise ValueError(
            f"--factor {text!r} must rise from LOW to HIGH in at most {_MOST_STEPS:,} steps."
        )
    # In binary, three steps of 0.1 are not quite 0.3.
    first, last, stride = (Fraction(str(number)) for number in (low, high, step))
    return {type(low + step)(first + k * stride) for k in range(int((last - first) / stride) + 1)}
