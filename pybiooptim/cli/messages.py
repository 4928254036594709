"""What goes to standard error: notes and errors."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO


def say(text: str) -> None:
    try:
        print(" ".join(text.splitlines()), file=sys.stderr)
    except OSError:  # a note that nobody can read must not stop the work
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Give up a stream that has failed. Python would complain again when it flushes at exit."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}")


def worded(problem: BaseException | str) -> str:
    """The problem as a sentence, which the system's own errors are not."""
    if isinstance(problem, MemoryError):
        return "There is not enough memory for this."
    if isinstance(problem, FileNotFoundError) and problem.filename:
        return f"{problem.filename}: No such file or directory."  # Windows has several wordings
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.filename or 'Standard output'}: {problem.strerror}."
    return str(problem)
