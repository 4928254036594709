"""What goes to standard error: notes, progress, and errors."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


def say(text: str) -> None:
    print(" ".join(text.splitlines()), file=sys.stderr)


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}")


def worded(problem: BaseException | str) -> str:
    """The problem as a sentence, which the system's own errors are not."""
    if isinstance(problem, MemoryError):
        return "There is not enough memory for this."
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.filename or 'Standard output'}: {problem.strerror}."
    return str(problem)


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
