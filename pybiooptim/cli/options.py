"""Arguments and options that several commands share."""

import csv
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pybiooptim._options import option
from pybiooptim.cli.sources import Joined, Source

Data = Annotated[list[Path], Argument(metavar="DATA", help="Files, folders or patterns.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, such as cod.pbo.")]
Target = Annotated[str, Option(metavar="COL", help="The lab value to infer.")]
Inputs = Annotated[
    list[str], Option(metavar="A,B,C", help="The columns that are known without the lab.")
]
Time = Annotated[str | None, Option(metavar="COL", help="The column of dates or elapsed times.")]
Batch = Annotated[
    str | None,
    Option(metavar="COL", help="The column that names each run, or a new name for each file's."),
]
OneRecord = Annotated[
    bool, Option("--one-record", help="Several files are one record, even with breaks between.")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")]
Figure = Annotated[
    Path | None, Option(metavar="FILE", help="Write the figure: .png, .svg or .pdf.")
]
CsvOut = Annotated[Path | None, Option(metavar="FILE", help="Write CSV here instead of printing.")]
Limit = Annotated[
    str | None,
    Option(metavar="X", help="Add the chance of passing this limit. By target: cod=125,ss=30."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]

# The keywords of `read_table` that the commands pass straight on: type, placeholder and help.
_READER: dict[str, tuple[Any, str | None, str]] = {
    "pattern": (str, "GLOB", "Which files to take from folders, such as 'online*'."),
    "sheet": (str, "NAME", "A worksheet's name, or its number from 1."),
    "header": (int, "N", "The line that holds the names, from 1; 0 if there is none."),
    "transpose": (bool, None, "The variables are in rows."),
    "long": (str, "TAG,VALUE", "With one row per tag: the columns of names and of values."),
    "step": (str, "SPAN", "With --long, the span to average over, such as 10min."),
    "separator": (str, "CHAR", "Between cells: a character, 'tab' or 'space'."),
    "encoding": (str, "NAME", "Of a text file, such as gbk."),
    "decimal": (str, "CHAR", "The decimal mark, '.' or ','."),
    "dayfirst": (bool, None, "03/04/2024 is 3 April."),
    "yearfirst": (bool, None, "24/03/04 is in 2024."),
    "year": (int, "N", "The first row's year, for dates that have none."),
    "timezone": (str, "NAME", "The plant's, such as Europe/Berlin."),
    "dates": (str, "A,B,C", "A column of dates stored as numbers, or the parts of one date."),
    "date_format": (str, "CODES", "For a rare spelling of dates, such as %d%b%Y:%H:%M."),
    "day_starts": (str, "HH:MM", "When the date changes, in a log that is kept by shift."),
    "text": (str, "A,B", "Columns to keep as text."),
    "missing": (str, "A,B", "More markers of a missing value, such as -9999."),
    "quality": (str, "COL,GOOD", "A column of qualities, then the codes in it that are good."),
    "below_limit": (str, "RULE", "What <0.05 becomes: half (default), limit, zero or missing."),
}
_LISTS = ("dates", "text", "missing", "long", "quality")
_SHARED = ("dayfirst", "yearfirst", "year", "timezone", "missing", "below_limit")
_JOINED = {
    "lab": "Lab sheets with their own times.",
    "instrument": "A second instrument's files, with their own times.",
}


def names(given: Sequence[str] | str, columns: Any = ()) -> list[str]:
    """Split lists at their commas. A name in double quotes, or a column's, stays whole."""
    found = []
    for text in [given] if isinstance(given, str) else given:
        line = " ".join(text.splitlines())
        found += [text] if text in columns else next(csv.reader([line], skipinitialspace=True), [])
    return [name.strip() for name in found if name.strip()]


def by_target(name: str, given: str | None, read: Callable[[str], Any] = str) -> Any:
    """One value for every target, as in `8h`, or one for each, as in `cod=8h,ss=1D`."""
    if given is None:
        return None
    try:
        if "=" not in given:
            return read(given)
        pairs = [pair.rsplit("=", 1) for pair in names(given)]
        found = {target.strip(): read(value.strip()) for target, value in pairs}
    except ValueError:
        found = {}
    if not found or len(found) < len(pairs):
        raise ValueError(
            f"{option(name, given)} must be one value, or one for each target, as in cod=125,ss=30."
        )
    return found


def limits(given: str | None, name: str = "limit") -> Any:
    return by_target(name, given, float)


def spread_lists(arguments: Sequence[str]) -> list[str]:
    """`--lab a b`, which is what a shell makes of `--lab *.csv`, becomes `--lab a --lab b`."""
    spread: list[str] = []
    for argument in arguments:
        if spread[-2:-1] in ([f"--{role}"] for role in _JOINED) and not argument.startswith("-"):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def reads_tables(*roles: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the reader's options and those of the joined `roles`, as its `source`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        added = [each for role in roles for each in _join_options(role)]
        added += [each for role in ("", *roles) for each in _reader_options(role)]

        @functools.wraps(command)
        def run(**given: Any) -> None:
            values = {each.name: given.pop(each.name) for each in added}
            command(_source(values, roles), **given)

        _, *own = inspect.signature(command).parameters.values()
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
        return run

    return decorate


def _option(name: str, kind: Any, **settings: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, Option(show_default=False, **settings)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _join_options(role: str) -> Iterator[inspect.Parameter]:
    more = f" They have their own --{role}-sheet, --{role}-header and so on."
    yield _option(role, list[Path], metavar="FILE...", help=_JOINED[role] + more)
    yield _option(f"{role}_time", str, metavar="COL", help="Their time column, if named otherwise.")
    text = "The longest time between the two rows of a pair, such as 10min."
    yield _option(_tolerance(role), str, metavar="SPAN", help=text)


def _tolerance(role: str) -> str:
    return "tolerance" if role == "lab" else f"{role}_tolerance"


def _reader_options(role: str) -> Iterator[inspect.Parameter]:
    for name, (kind, metavar, text) in _READER.items():
        own = f"{role}_{name}" if role else name
        yield _option(own, kind, metavar=metavar, help=text, hidden=bool(role))


def _source(values: dict[str, Any], roles: Sequence[str]) -> Source:
    def reading(prefix: str) -> dict[str, Any]:
        given = {name: values[prefix + name] for name in _READER}
        return {k: names(v) if k in _LISTS else v for k, v in given.items() if v is not None}

    own = reading("")
    # What a cell means holds for the whole plant. How a file is laid out does not.
    shared = {name: own[name] for name in _SHARED if name in own}
    source = Source(own)
    for role in roles:
        if values[role]:
            how = shared | reading(f"{role}_")
            time, tolerance = values[f"{role}_time"], values[_tolerance(role)]
            source.joined[role] = Joined(values[role], how, time, tolerance)
        elif values[f"{role}_time"]:
            raise ValueError(f"--{role}-time needs --{role}.")
    return source
