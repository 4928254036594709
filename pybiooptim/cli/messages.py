"""What goes to standard error: notes and errors."""

import sys
from collections.abc import Iterable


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
