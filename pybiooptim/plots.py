"""The papers' figures, from plain data.

Each function draws on `ax` and returns it. Only without an `ax` does it touch pyplot, to open a
figure. Names and labels are shown as typed, never as mathtext.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pybiooptim._series import parse_times
from pybiooptim._types import Floats

if TYPE_CHECKING:
    from pybiooptim.analysis import Sensitivity

__all__ = [
    "plot_boxes",
    "plot_contour",
    "plot_convergence",
    "plot_errors",
    "plot_parity",
    "plot_predictions",
    "plot_sensitivity",
]

_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_POINTS = 4000  # more than a figure can show; beyond it marks are drawn as one image
_MOST_LABELS = 30
_LEAST_CELLS = 20  # of a contour plot, to set its colours by


def plot_convergence(
    curves: Mapping[str, Any],
    steps: Mapping[str, Any] | None = None,
    *,
    xlabel: str = "iteration",
    ylabel: str = "training MSE",
    ax: Axes | None = None,
) -> Axes:
    """Draw how each method's error falls during training.

    The line is the median of a method's runs, and the band goes from their 10th to their 90th
    percentile. A run that has ended keeps its last value, so quick runs stay in the band.

    Parameters
    ----------
    curves : dict
        For each method's name, one curve of errors or a list of them, one for each run.
    steps : dict, default None
        Where each entry of `curves` lies along the axis, in the same form. None is 0, 1, 2, ...
    xlabel : str, default "iteration"
        The label of the horizontal axis.
    ylabel : str, default "training MSE"
        The label of the vertical axis, which is logarithmic if the errors are all positive.
    ax : matplotlib.axes.Axes, default None
        The axes to draw on. None opens a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. `ax.figure.savefig` writes the figure to a file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> ax = pbo.plots.plot_convergence({"LM": [[9, 2, 1], [8, 3]], "GD": [9, 7, 6, 5]})
    """
    ax = _axes(ax)
    handles, positive = [], True
    for name, given in curves.items():
        runs = _runs(given)
        places = [np.arange(len(run)) for run in runs] if steps is None else _runs(steps[name])
        if not all(map(len, runs)) or list(map(len, runs)) != list(map(len, places)):
            raise ValueError(f"The curves of {name!r} are empty, or their steps differ in length.")
        grid = np.unique(np.concatenate(places))
        grid = grid[grid >= max(place[0] for place in places)]
        grid = grid[np.unique(np.geomspace(1, len(grid), 150).round().astype(int)) - 1]
        held = [r[np.searchsorted(p, grid, "right") - 1] for r, p in zip(runs, places, strict=True)]
        low, middle, high = np.percentile(held, [10, 50, 90], axis=0, method="nearest")
        (line,) = ax.plot(grid, middle, marker="o" if len(grid) == 1 else "")
        if len(runs) > 1:
            ax.fill_between(grid, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        handles.append(line)
        positive &= bool((low > 0).all())
    if positive:
        ax.set_yscale("log")
    _legend(ax, handles, list(curves), loc="best")
    return _label(ax, xlabel, ylabel)


def plot_predictions(
    measured: ArrayLike,
    predicted: ArrayLike,
    *,
    time: ArrayLike | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    name: str = "value",
    ax: Axes | None = None,
) -> Axes:
    """Draw the prediction as a line, its interval as a band, and the lab values as dots.

    Parameters
    ----------
    measured : array-like of shape (rows,)
        The lab values, with NaN on rows that have none.
    predicted : array-like of shape (rows,)
        The predictions.
    time : array-like of shape (rows,), default None
        Numbers, dates or durations, which are drawn in hours. None uses the order of the rows.
    lower, upper : array-like of shape (rows,), default None
        The ends of each prediction's interval. Give both or neither.
    batch : array-like of shape (rows,), default None
        Each row's batch. No line joins two batches, and those that overlap in time are drawn one
        after another.
    name : str, default "value"
        What is predicted, for the labels, such as "COD, mg/L".
    ax : matplotlib.axes.Axes, default None
        The axes to draw on. None opens a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. `ax.figure.savefig` writes the figure to a file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> ax = pbo.plots.plot_predictions([41, None, 47], [42, 44, 46], time=[0, 2, 4], name="COD")
    """
    if (lower is None) != (upper is None):
        raise ValueError("Give both lower and upper, or neither.")
    rows = _table(
        measured=measured, predicted=predicted, time=time, lower=lower, upper=upper, batch=batch
    )
    ax = _axes(ax)
    rows, xlabel = along_time(rows, ax)
    many = len(rows) > _MOST_POINTS
    ends = np.flatnonzero(np.diff(rows["run"])) + 1
    x = rows["place"].to_numpy()
    broken_x = np.insert(x, ends, x[ends])

    def broken(column: str) -> Floats:
        return np.insert(rows[column].to_numpy(), ends, np.nan)

    handles: dict[str, Any] = {}
    (handles["predicted"],) = ax.plot(broken_x, broken("predicted"), linewidth=1, rasterized=many)
    if lower is not None:
        style = {"color": handles["predicted"].get_color(), "alpha": 0.2, "rasterized": many}
        band = broken("lower"), broken("upper")
        handles["interval"] = ax.fill_between(broken_x, *band, linewidth=0, **style)
    handles["measured"] = _dots(ax, x, rows["measured"].to_numpy(), color="black")
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.15 * (top - bottom))  # room for the legend
    _legend(ax, list(handles.values()), list(handles), ncols=3, frameon=False)
    return _label(ax, xlabel, name)


def plot_parity(
    measured: ArrayLike, predicted: ArrayLike, *, name: str = "value", ax: Axes | None = None
) -> Axes:
    """Draw predicted against measured values, with the line on which they would be equal.

    Parameters
    ----------
    measured : array-like of shape (rows,)
        The lab values, with NaN on rows that have none.
    predicted : array-like of shape (rows,)
        The predictions.
    name : str, default "value"
        What is predicted, for the labels, such as "COD, mg/L".
    ax : matplotlib.axes.Axes, default None
        The axes to draw on. None opens a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. `ax.figure.savefig` writes the figure to a file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> ax = pbo.plots.plot_parity([41, 45, 47], [42, 44, 46], name="COD")
    >>> ax.get_xlabel()
    'measured COD'
    """
    rows = _table(measured=measured, predicted=predicted).dropna()
    ax = _axes(ax)
    ends = [rows.min(axis=None), rows.max(axis=None)]
    ax.plot(ends, ends, color="gray", linewidth=1)
    _dots(ax, rows["measured"].to_numpy(), rows["predicted"].to_numpy(), alpha=0.7)
    return _label(ax, f"measured {name}", f"predicted {name}")


def plot_errors(
    measured: ArrayLike,
    predicted: ArrayLike,
    *,
    time: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    name: str = "value",
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted minus measured values, to show a drift or a batch that is predicted badly.

    Parameters
    ----------
    measured : array-like of shape (rows,)
        The lab values, with NaN on rows that have none.
    predicted : array-like of shape (rows,)
        The predictions.
    time : array-like of shape (rows,), default None
        Numbers, dates or durations, which are drawn in hours. None uses the order of the rows.
    batch : array-like of shape (rows,), default None
        Each row's batch. With it, the errors are drawn as a box for each batch, not along time.
    name : str, default "value"
        What is predicted, for the labels, such as "COD, mg/L".
    ax : matplotlib.axes.Axes, default None
        The axes to draw on. None opens a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. `ax.figure.savefig` writes the figure to a file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> ax = pbo.plots.plot_errors([41, 45, 47, 50], [42, 44, 46, 53], batch=["A", "A", "B", "B"])
    """
    rows = _table(measured=measured, predicted=predicted, time=time, batch=batch)
    rows["error"] = rows["predicted"] - rows["measured"]
    ax = _axes(ax)
    ax.axhline(0, color="gray", linewidth=1)
    if batch is not None:
        batches = rows.groupby("batch", sort=False, dropna=False, observed=True)["error"]
        plot_boxes({label: errors.dropna() for label, errors in batches}, ax=ax)
        return _label(ax, "batch", f"error in {name}")
    rows, xlabel = along_time(rows, ax)
    _dots(ax, rows["place"].to_numpy(), rows["error"].to_numpy())
    return _label(ax, xlabel, f"error in {name}")


def plot_boxes(samples: Mapping[Any, Any], *, ylabel: str = "", ax: Axes | None = None) -> Axes:
    """Draw a box plot of several samples, such as each model's errors over many seeds.

    Parameters
    ----------
    samples : dict
        For each name, a list of numbers. Those that are not finite are left out.
    ylabel : str, default ""
        The label of the vertical axis.
    ax : matplotlib.axes.Axes, default None
        The axes to draw on. None opens a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. `ax.figure.savefig` writes the figure to a file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> ax = pbo.plots.plot_boxes({"BP": [3.1, 2.8, 3.5], "LS-SVM": [2.6, 2.7]}, ylabel="RMSE")
    """
    ax = _axes(ax)
    boxes = [np.asarray(sample, dtype=float) for sample in samples.values()]
    ax.boxplot([box[np.isfinite(box)] for box in boxes], flierprops={"markersize": 3})
    _name_ticks(ax, range(1, len(boxes) + 1), list(samples))
    return _label(ax, "", ylabel)


def plot_sensitivity(result: "Sensitivity", *, name: str = "value", ax: Axes | None = None) -> Axes:
    """Draw how the prediction responds to each input.

    The legend gives each input's range, and says if its curve is flat or jumps.

    Parameters
    ----------
    result : Sensitivity
        What `analysis.sensitivity` returned.
    name : str, default "value"
        What is predicted, for the labels, such as "COD, mg/L".
    ax : matplotlib.axes.Axes, default None
        The axes to draw on. None opens a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. `ax.figure.savefig` writes the figure to a file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_ditch()
    >>> X = plant.table[["in_cod", "mlss"]]
    >>> result = pbo.analysis.sensitivity(lambda rows: 0.1 * rows["in_cod"], X)
    >>> ax = pbo.plots.plot_sensitivity(result, name="COD")
    """
    ax = _axes(ax)
    handles, labels = [], []
    for index, curve in enumerate(result.curves):
        share = np.linspace(0, 100, len(curve.values))
        style = ("-", "--", ":", "-.")[index // 10 % 4]  # the colours repeat after ten
        handles += ax.plot(share, curve.predictions, linestyle=style)
        flags = ", flat" * curve.flat + ", jumps" * curve.jumping
        labels.append(f"{curve.name} ({curve.values[0]:.4g} to {curve.values[-1]:.4g}{flags})")
    _legend(ax, handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return _label(ax, "% of the input's range", f"predicted {name}")


def plot_contour(
    x: ArrayLike,
    y: ArrayLike,
    predicted: ArrayLike,
    *,
    unsupported: ArrayLike | None = None,
    runs: ArrayLike | None = None,
    best: ArrayLike | None = None,
    xlabel: str = "",
    ylabel: str = "",
    name: str = "value",
    ax: Axes | None = None,
) -> Axes:
    """Draw a response surface over two inputs.

    To draw one for a model, use ``find_optimum(...).plot()``, which calls this.

    Parameters
    ----------
    x, y : array-like
        The values along the horizontal and the vertical axis, in rising order.
    predicted : array-like of shape (len(y), len(x))
        The prediction at each point of that grid.
    unsupported : array-like of bool, default None
        True where the grid lies outside the data, in the shape of `predicted`. Those places are
        hatched, and do not stretch the colour scale.
    runs : array-like of shape (rows, 2), default None
        The x and y of the experiments, drawn as dots.
    best : pair of float, default None
        The x and y of the optimum, drawn as a star.
    xlabel, ylabel : str, default ""
        The labels of the axes.
    name : str, default "value"
        What is predicted, for the labels, such as "COD, mg/L".
    ax : matplotlib.axes.Axes, default None
        The axes to draw on. None opens a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. `ax.figure.savefig` writes the figure to a file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> titre = [[1, 4, 2], [2, 5, 3]]
    >>> ax = pbo.plots.plot_contour([26, 32, 38], [5.5, 7.5], titre, best=(32, 7.5))
    """
    x, y, z = (np.asarray(values, dtype=float) for values in (x, y, predicted))
    hatched = np.zeros(z.shape, bool) if unsupported is None else np.asarray(unsupported, bool)
    if not z.shape == hatched.shape == (y.size, x.size) or min(z.shape) < 2:
        raise ValueError(
            f"predicted and unsupported need a row for each of {y.size} y and a column for each of "
            f"{x.size} x, and at least two of each, but have {z.shape} and {hatched.shape}."
        )
    known = np.isfinite(z)
    if not known.any():
        raise ValueError("predicted holds no number.")
    shown = z[known & ~hatched] if (known & ~hatched).sum() > _LEAST_CELLS else z[known]
    ax = _axes(ax)
    levels = MaxNLocator(12).tick_values(shown.min(), shown.max())
    bar = ax.figure.colorbar(ax.contourf(x, y, z, levels, extend="both"), ax=ax)
    bar.set_label(f"predicted {name}", **_PLAIN)
    handles: dict[str, Any] = {}
    if hatched.any():
        veil = ax.contourf(x, y, hatched, [0.5, 1.5], colors="white", alpha=0.5, hatches=["//"])
        handles["outside the data"] = veil.legend_elements()[0][0]
    if runs is not None:
        across, up = np.asarray(runs, dtype=float).T
        inside = (across == across.clip(x[0], x[-1])) & (up == up.clip(y[0], y[-1]))
        handles["runs"] = _dots(ax, across[inside], up[inside], color="black", clip_on=False)
    if best is not None:
        star: dict[str, Any] = {"markersize": 14, "color": "red", "mec": "white", "clip_on": False}
        (handles["best"],) = ax.plot(*np.asarray(best, dtype=float), "*", **star)
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3, "frameon": False}
    if handles:
        _legend(ax, list(handles.values()), list(handles), **above)
    return _label(ax, xlabel, ylabel)


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _runs(given: Any) -> list[Floats]:
    several = len(given) and np.ndim(next(iter(given)))
    return [np.asarray(run, dtype=float) for run in (given if several else [given])]


def _table(**columns: Any) -> pd.DataFrame:
    """The given columns, matched by position."""
    given = {key: column for key, column in columns.items() if column is not None}
    shapes = {key: np.shape(column) for key, column in given.items()}
    if len(set(shapes.values())) != 1 or len(shapes["measured"]) != 1:
        raise ValueError(
            f"Each argument needs one value for each row, but the shapes are {shapes}."
        )
    rows = pd.DataFrame({key: pd.Series(c).reset_index(drop=True) for key, c in given.items()})
    return rows.astype({key: float for key in given if key not in ("time", "batch")})


def along_time(rows: pd.DataFrame, ax: Axes) -> tuple[pd.DataFrame, str]:
    """Sort by batch and time, and add each row's `place` on the axis and its batch's `run`."""
    run = pd.factorize(rows["batch"], use_na_sentinel=False)[0] if "batch" in rows else 0
    time = rows["time"] if "time" in rows else pd.Series(np.arange(len(rows)))
    kind, time = parse_times(time)
    if dated := kind in ("date", "zoned"):
        time = time.dt.tz_localize(None)  # the plant's own clock
    elif kind == "duration":
        time = time / pd.Timedelta(hours=1)
    rows = rows.assign(run=run, place=time).dropna(subset="place").sort_values(["run", "place"])
    if not rows["place"].is_monotonic_increasing:
        rows["place"] = np.arange(len(rows))
        middles = rows.groupby("run").agg({"place": "mean", "batch": "first"})
        _name_ticks(ax, list(middles["place"]), list(middles["batch"]))
        return rows, "batch"
    if dated:
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    return rows, "time" if "time" in rows else "row"


def _dots(ax: Axes, x: Any, y: Floats, **style: Any) -> Any:
    known = np.isfinite(y)
    many = bool(known.sum() > _MOST_POINTS)
    return ax.plot(x[known], y[known], ".", markersize=4, rasterized=many, **style)[0]


def _name_ticks(ax: Axes, places: Sequence[Any], names: Sequence[Any]) -> None:
    stride = -(-len(names) // _MOST_LABELS) or 1
    labels = [str(name) for name in names[::stride]]
    crowded = sum(len(text) + 1 for text in labels) > 50
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if crowded else {}
    ax.set_xticks(places[::stride], labels, **slant, **_PLAIN)


def _legend(ax: Axes, handles: list[Any], labels: list[str], **options: Any) -> None:
    # The text is set afterwards, since Matplotlib hides a label that starts with an underscore.
    legend = ax.legend(
        handles, ["-"] * len(handles), fontsize="small", **{"loc": "upper right", **options}
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **_PLAIN)


def _label(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set_xlabel(xlabel, **_PLAIN)
    ax.set_ylabel(ylabel, **_PLAIN)
    return ax
