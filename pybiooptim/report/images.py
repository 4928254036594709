"""Figures as SVG images whose text the browser sets, in any script."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pybiooptim",
    "text.usetex": False,
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a94a0",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceff2",
}
# In inches. At HALF and SMALL, text stays readable across a phone.
WIDE, HALF, SMALL = (8.6, 3.1), (3.8, 2.9), (3.1, 2.2)
_LONGEST_LABEL = 30
# XML has no way to write these.
_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def page_style() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():
        # Matplotlib's own font lacks Chinese, but it only measures the text.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(size: tuple[float, float]) -> Axes:
    # Fixed margins, since a layout engine draws each of the many small figures twice.
    if size == SMALL:
        return Figure(size).add_axes((0.24, 0.14, 0.7, 0.78))
    return Figure(size, layout="constrained").subplots()


def image(ax: Axes) -> str:
    """The figure as a data URL, which the page can hold in itself."""
    figure: Any = ax.figure
    if isinstance(ax.xaxis.get_major_locator(), AutoDateLocator):
        _spell_dates(ax, 10 if figure.get_figwidth() == WIDE[0] else 5)
    content = io.BytesIO()
    nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(content, format="svg", dpi=150, metadata=nothing)
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def two_widths(draw: Callable[[Axes], Axes]) -> dict[str, str]:
    """For a screen and for a phone. One image scaled down to both could not be read."""
    return {"wide": image(draw(new_axes(WIDE))), "narrow": image(draw(new_axes(HALF)))}


def label(name: Any) -> str:
    text = _UNWRITABLE.sub(" ", str(name))
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def batch_labels(batch: Any) -> Any:
    codes, batches = pd.factorize(batch)
    labels = [label(name) for name in batches]
    if len(set(labels)) < len(labels):  # shortened alike, they would be drawn as one
        labels = [f"{number}: {text}" for number, text in enumerate(labels, 1)]
    return np.take(labels, codes)


def _spell_dates(ax: Axes, most_ticks: int) -> None:
    """Each day with its month: a lone month in the corner would be read as that of every tick."""
    locator = AutoDateLocator(minticks=2, maxticks=most_ticks, interval_multiples=False)
    formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"]
    firsts = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    corner = ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, None, formats, corner, firsts))
