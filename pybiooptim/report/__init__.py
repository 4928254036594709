"""A sensor's page: one HTML file that works offline and runs no script."""

import gc
import os
from datetime import datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from pybiooptim import __version__
from pybiooptim._parameters import refuse
from pybiooptim.report import figures, service_figures
from pybiooptim.report.images import page_style
from pybiooptim.report.inputs import input_states
from pybiooptim.sensor import SoftSensor
from pybiooptim.sensor.evaluation import summary
from pybiooptim.sensor.online.review import Review, review
from pybiooptim.sensor.targets import limits as limits_by_target
from pybiooptim.storage import version_name
from pybiooptim.storage.atomic import replacing

__all__ = ["write_report"]


def write_report(sensor: Any, path: str | os.PathLike[str], limit: Any = None) -> None:
    """Write a web page that shows how a sensor is doing.

    The page gives the sensor's health, its recent predictions and inputs, and the scores of its
    fit. It is one HTML file that needs no network, so it can be mailed or put on a shared drive.

    Parameters
    ----------
    sensor : SoftSensor
        A fitted sensor. It is not changed.
    path : str or path-like
        The file to write. An existing file is replaced whole, or not at all.
    limit : float or dict, default None
        An upper limit, such as a permit's, or one for each target by name. The page draws it, and
        counts how often the sensor warned of lab values above it. None uses the sensor's `limit`.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> from pybiooptim.report import write_report
    >>> plant = pbo.datasets.simulate_ditch()
    >>> sensor = pbo.SoftSensor("out_cod", ["in_cod", "mlss"], verbose=False).fit(plant.table)
    >>> write_report(sensor, "cod.html", limit=50)
    """
    if not isinstance(sensor, SoftSensor):
        refuse("sensor", sensor, "a fitted SoftSensor")
    parts = sensor.sensors_
    limits = limits_by_target(sensor.limit if limit is None else limit, list(parts))
    reviews = {target: review(part.fitted_, part.memory_) for target, part in parts.items()}
    with page_style():
        targets = [_target(parts[name], reviews[name], limits[name]) for name in parts]
    # Figures are cycles of objects. A process that writes a page every few minutes would hold
    # hundreds of them before Python looked.
    gc.collect()
    page = _template().render(
        targets=targets,
        inputs=input_states(list(parts.values()), next(iter(reviews.values()))),
        layout=sensor.layout_,
        notes=sensor.notes_,
        labels=summary.LABELS,
        name=version_name(sensor),
        version=__version__,
        now=datetime.now().astimezone(),
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _target(sensor: Any, recent: Review | None, limit: float | None) -> dict[str, Any]:
    scores = sensor.scores_
    return {
        "name": sensor.layout_.target,
        "health": sensor.health(),
        "backtest": None if limit is None else sensor.backtest(limit),
        "service": service_figures.draw(sensor, recent, limit),
        "scores": scores,
        "sentences": summary.sentences(scores),
        "fit": figures.draw(sensor),
    }


@cache
def _template() -> Template:
    pages = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("page.html")
