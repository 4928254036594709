"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import errno
import gc
import io
import os
import sys
import warnings
from collections import Counter
from collections.abc import Sequence

import typer

from pybiooptim._options import options_as_flags
from pybiooptim.cli import fitting, model_files, planning, running, serving, studying, upkeep
from pybiooptim.cli.messages import discard, say, worded
from pybiooptim.cli.options import spread_lists

_COMMANDS = (
    fitting.demo,
    studying.inspect,
    fitting.fit,
    studying.compare,
    planning.suggest,
    *running.COMMANDS,
    serving.run,
    *upkeep.COMMANDS,
    model_files.export,
    model_files.info,
)
# Giving one of these twice reads as "both", so the last must not silently win.
_ONLY_ONCE = ("--adjust", "--within", "--at-most", "--at-least")

app = typer.Typer(
    help="Soft sensors: infer a slow lab value from a plant's online readings.\n\n"
    "Example: pybiooptim demo",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in _COMMANDS:
    app.command()(_command)


def program() -> int:
    """`main`, for a process that ends with it."""
    # The imports make a million lasting objects. Collecting among them, and again at exit, took a
    # quarter of a short command's time.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    given = spread_lists(sys.argv[1:] if arguments is None else arguments)
    _prepare_streams()
    with warnings.catch_warnings(), options_as_flags():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            return _run(given or ["--help"])
        except (ValueError, OSError, MemoryError) as error:
            if not _is_closed_pipe(error):  # then the reader has seen enough
                say(f"Error: {worded(error)}")
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout)
    return 1


def _is_closed_pipe(error: Exception) -> bool:
    if os.name == "nt" and isinstance(error, OSError) and error.filename is None:
        return error.errno in (errno.EINVAL, errno.EPIPE)  # Windows mostly gives the first
    return isinstance(error, BrokenPipeError)


def _prepare_streams() -> None:
    # A scheduler or pythonw.exe may start a command with its streams closed.
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            setattr(sys, name, open(nowhere, "w", encoding="utf-8", closefd=False))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected on Windows, it would have a code page that lacks most column names.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def _run(arguments: list[str]) -> int:
    given = Counter(argument.partition("=")[0] for argument in arguments)
    if repeated := [name for name in _ONLY_ONCE if given[name] > 1]:
        raise ValueError(f"{repeated[0]} is given twice, but takes one value.")
    command = typer.main.get_command(app)
    try:
        status = command.main(arguments, "pybiooptim", standalone_mode=False)
    except Exception as error:
        # Typer's usage errors have no public class that all its versions share.
        if not hasattr(error, "format_message"):
            raise
        say(f"Error: {error.format_message()} See --help.")
        return 2
    sys.stdout.flush()
    return status or 0
