"""The modeller's figures: how the fit did on held-out lab values, and what the model does."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pybiooptim import analysis, plots
from pybiooptim.report.images import (
    HALF,
    SMALL,
    WIDE,
    batch_labels,
    image,
    label,
    new_axes,
    page_style,
    two_widths,
)
from pybiooptim.report.inputs import strengths

_MOST_INPUTS = 12
_MOST_BATCHES = 15


def predictions_figure(rows: pd.DataFrame, name: str) -> Any:
    """`rows` has `measured`, `prediction`, `lower` and `upper`, and may have `time` and `batch`."""
    with page_style():
        return draw_predictions(rows, name, new_axes(WIDE)).figure


def draw_predictions(rows: pd.DataFrame, name: str, ax: Axes) -> Axes:
    if "time" not in rows:
        rows = rows.drop(columns="batch", errors="ignore").sort_values("prediction")
    plots.plot_predictions(
        rows["measured"],
        rows["prediction"],
        time=rows.get("time"),
        batch=rows.get("batch"),
        lower=rows["lower"].where(np.isfinite(rows["upper"])),
        upper=rows["upper"].where(np.isfinite(rows["upper"])),
        name=name,
        ax=ax,
    )
    if "time" not in rows:
        ax.set_xlabel("lab values, in order of their prediction")
    return ax


def draw(sensor: Any) -> dict[str, Any]:
    """Data URLs of the images, by the names that the page uses."""
    held, name = sensor.held_out_, label(sensor.layout_.target)
    if "batch" in held:
        held = held.assign(batch=batch_labels(held["batch"]))
    parity = plots.plot_parity(held["measured"], held["prediction"], name=name, ax=new_axes(HALF))
    errors, errors_caption = _errors(held, name)
    return {
        "predictions": two_widths(partial(draw_predictions, held, name)),
        "parity": image(parity),
        "errors": image(errors),
        "errors_caption": errors_caption,
        "sensitivity": _sensitivity(sensor),
        "convergence": {
            title: image(_convergence(title, curve))
            for title, curve in sensor.curves_.items()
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
    ax = new_axes(HALF)
    return plots.plot_errors(
        held["measured"], held["prediction"], name=name, ax=ax, **keys
    ), caption


def _sensitivity(sensor: Any) -> list[dict[str, Any]]:
    """One panel for each of the strongest numeric inputs, all on the same scale."""
    rows, strength = sensor.typical_rows_, strengths(sensor)
    numeric = [name for name in rows if name not in sensor.layout_.labels]
    moved = sorted(numeric, key=lambda name: -strength[name])[:_MOST_INPUTS]
    if not moved:
        return []
    usual = rows.iloc[[-1]].copy()
    usual[numeric] = [rows[numeric].median().to_numpy()]

    def predict(x: Any) -> Any:
        table = usual.iloc[np.zeros(len(x), dtype=int)].copy()
        table[moved] = x
        return sensor.steady_state(table, extrapolate=True)

    found = analysis.sensitivity(predict, rows[moved].to_numpy(), n_points=61)
    named = sorted(zip(moved, found.curves, strict=True), key=lambda p: -np.ptp(p[1].predictions))
    heights = np.concatenate([curve.predictions for curve in found.curves])
    panels = []
    for column, curve in named:
        ax = new_axes(SMALL)
        ax.plot(curve.values, curve.predictions)
        ax.update_datalim([(curve.values[0], y) for y in (np.nanmin(heights), np.nanmax(heights))])
        ax.set_ylabel("prediction")
        ax.locator_params(nbins=4)
        flag = "flat" if curve.flat else "jumps" if curve.jumping else ""
        panels.append({"input": column, "flag": flag, "image": image(ax)})
    return panels


def _convergence(title: str, curve: Any) -> Axes:
    ax = new_axes(SMALL)
    ax.plot(curve)
    ax.set_ylabel(title.rpartition(": ")[2])
    ax.locator_params(nbins=4)
    ax.locator_params("x", integer=True)
    return ax
