"""What goes to standard error: notes, progress, and errors in the command line's own words."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# The reader names both forms of an option, as in: header=3 (--header 3).
_BOTH_FORMS = re.compile(r"\w+=(?:'[^']*'|\[[^\]]*\]|\S+) \((--(?:'[^']*'|[^)])*)\)")
_KEYWORD = re.compile(
    r"(?<![\w'-])(time|batch|lab_delay|coverage|model|at_most|at_least|follows|seeds|tolerance)"
    r"=(\[[^\]]*\]|(?=[^\s,;.]))?"
)


def say(text: str) -> None:
    print(" ".join(text.splitlines()), file=sys.stderr)


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {worded(note)}")


def worded(problem: BaseException | str) -> str:
    """The library's message, with its keywords turned into options."""
    if isinstance(problem, MemoryError):
        return "There is not enough memory for this."
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.filename or 'Standard output'}: {problem.strerror}."
    text = _KEYWORD.sub(_as_option, _BOTH_FORMS.sub(r"\1", str(problem)))
    return text.replace(" lab_delay", " --lab-delay").replace(" --no-instrument.", " it as --lab.")


def _as_option(match: re.Match[str]) -> str:
    flag = "--" + match[1].replace("_", "-")
    return flag if match[2] is None else f"{flag} " + (match[2] and (match[2][1:-1] or '""'))


@contextmanager
def working(label: str) -> Iterator[None]:
    """Show that work goes on, and for how long, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = label, BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        progress.add_task(label, total=None)
        yield
