"""The command that keeps a sensor running."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from pybiooptim.cli import options, output


def run(
    model: options.ModelFile,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="A TOML file that connects to SQL, MQTT or OPC UA."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="The page to keep fresh. By default MODEL.html, if written."),
    ] = None,
) -> None:
    """Answer and learn readings as they come, until stopped.

    Without --config, each line of standard input is a JSON object with a reading, a lab result or
    both, and gets one line in answer. Other commands can use the model meanwhile.

    \b
    Example:
      pybiooptim run cod.pbo --config plant.toml --report cod.html
    """
    from pybiooptim.service import serve

    model.expanduser().stat()  # a mistyped name is reported before anything else
    output.check_outputs([model, report], [config] if config else [])
    # Stopping is safe at any moment, and a service manager takes any other status for a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    serve(model.expanduser(), config, report)
