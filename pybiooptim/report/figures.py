"""The report's figures, as SVG images whose text the browser sets, in any script."""

import base64
import io
import re
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pybiooptim import analysis, plots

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
_WIDE, _HALF, _SMALL = (9.6, 3.4), (4.7, 3.6), (3.1, 2.2)
_LONGEST_LABEL = 30
_MOST_INPUTS = 12
_MOST_BATCHES = 30
# XML has no way to write these.
_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def predictions_figure(rows: pd.DataFrame, name: str) -> Figure:
    """`rows` has `measured`, `prediction`, `lower` and `upper`, and may have `time` and `batch`."""
    if "time" not in rows:
        rows = rows.drop(columns="batch", errors="ignore").sort_values("prediction")
    with rc_context(_STYLE):
        ax = plots.plot_predictions(
            rows["measured"],
            rows["prediction"],
            time=rows.get("time"),
            batch=rows.get("batch"),
            lower=rows["lower"].where(np.isfinite(rows["upper"])),
            upper=rows["upper"].where(np.isfinite(rows["upper"])),
            name=name,
            ax=(figure := Figure(_WIDE, layout="constrained")).subplots(),
        )
        if "time" not in rows:
            ax.set_xlabel("lab values, in order of their prediction")
    return figure


def draw_all(sensor: Any, held: pd.DataFrame) -> dict[str, Any]:
    """Data addresses of the images, by the names that the page uses."""
    name = _label(sensor.layout_.target)
    if "batch" in held:
        codes, batches = pd.factorize(held["batch"])
        labels = [_label(batch) for batch in batches]
        if len(set(labels)) < len(labels):  # shortened alike, they would be drawn as one
            labels = [f"{number}: {label}" for number, label in enumerate(labels, 1)]
        held = held.assign(batch=np.take(labels, codes))
    with rc_context(_STYLE), warnings.catch_warnings():
        # Matplotlib's own font lacks Chinese, but it only measures the text.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        parity = plots.plot_parity(held["measured"], held["prediction"], name=name, ax=_axes(_HALF))
        errors, errors_caption = _errors(held, name)
        return {
            "predictions": _image(predictions_figure(held, name)),
            "parity": _image(parity.figure),
            "errors": _image(errors.figure),
            "errors_caption": errors_caption,
            "sensitivity": _sensitivity(sensor),
            "convergence": {
                label: _image(_convergence(label, curve).figure)
                for label, curve in sensor.curves_.items()
                if np.isfinite(curve).sum() > 1
            },
        }


def _errors(held: pd.DataFrame, name: str) -> tuple[Axes, str]:
    caption = "Predicted minus measured" + (", over time." if "time" in held else ", by row.")
    if "batch" in held:
        squares = ((held["prediction"] - held["measured"]) ** 2).groupby(held["batch"]).mean()
        held = held[held["batch"].isin(squares.nlargest(_MOST_BATCHES).index)]
        caption = "Predicted minus measured, by batch."
        if len(squares) > _MOST_BATCHES:
            caption += f" These are the worst {_MOST_BATCHES} of {len(squares):,}."
    keys: dict[str, Any] = {key: held.get(key) for key in ("time", "batch")}
    ax = plots.plot_errors(held["measured"], held["prediction"], name=name, ax=_axes(_HALF), **keys)
    if "batch" in held and held["batch"].nunique() > 12:
        ax.tick_params("x", labelsize=7)
    return ax, caption


def _sensitivity(sensor: Any) -> list[dict[str, Any]]:
    """One panel for each of the strongest inputs, all on the same scale."""
    predict = partial(sensor.steady_state, extrapolate=True)
    found = analysis.sensitivity(predict, sensor.typical_rows_.to_numpy(), n_points=61)
    named = zip(sensor.layout_.inputs, found.curves, strict=True)
    strongest = sorted(named, key=lambda pair: -np.ptp(pair[1].predictions))[:_MOST_INPUTS]
    heights = np.concatenate([curve.predictions for _, curve in strongest])
    panels = []
    for column, curve in strongest:
        ax = _axes(_SMALL)
        ax.plot(curve.values, curve.predictions)
        ax.update_datalim([(curve.values[0], y) for y in (np.nanmin(heights), np.nanmax(heights))])
        ax.set_ylabel("prediction")
        ax.locator_params(nbins=4)
        flag = "flat" if curve.flat else "jumps" if curve.jumping else ""
        panels.append({"input": column, "flag": flag, "image": _image(ax.figure)})
    return panels


def _convergence(label: str, curve: Any) -> Axes:
    ax = _axes(_SMALL)
    ax.plot(curve)
    ax.set_ylabel(label.rpartition(": ")[2])
    ax.locator_params(nbins=4)
    ax.locator_params("x", integer=True)
    return ax


def _axes(size: tuple[float, float]) -> Axes:
    # Fixed margins, since a layout engine draws each of the many small figures twice.
    if size == _SMALL:
        return Figure(size).add_axes((0.24, 0.14, 0.7, 0.78))
    return Figure(size, layout="constrained").subplots()


def _label(name: Any) -> str:
    text = _UNWRITABLE.sub(" ", str(name))
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def _image(figure: Any) -> str:
    content = io.BytesIO()
    nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(content, format="svg", dpi=150, metadata=nothing)
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
