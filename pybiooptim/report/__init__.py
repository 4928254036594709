"""A sensor's report: one HTML file that works offline and runs no script."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pybiooptim import __version__
from pybiooptim.report.figures import draw_all
from pybiooptim.sensor.evaluation import summary
from pybiooptim.storage.atomic import replacing

__all__ = ["write_report"]


def write_report(sensor: Any, path: str | os.PathLike[str]) -> None:
    """Write the report of a fitted `SoftSensor`. Every prediction in it is a held-out one."""
    held = sensor.held_out_
    pages = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("page.html").render(
        scores=sensor.scores_,
        labels=summary.LABELS,
        sentences=summary.sentences(sensor.scores_),
        doubtful=bool(sensor.scores_["no_better_than"]),
        layout=sensor.layout_,
        notes=sensor.notes_,
        figures=draw_all(sensor, held),
        version=__version__,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))
