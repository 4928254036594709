import io
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from pybiooptim import plots
from pybiooptim.analysis import sensitivity

ODD = r"_cost $\nonsense$"
Y, P = np.array([1.0, np.nan, 3, 4]), np.array([1.5, 2, 2, 5])
TABLE = pd.DataFrame({ODD: P})
DRAWINGS = [
    lambda ax: plots.plot_convergence({ODD: [[3, 2, 1], [4, 1]]}, ax=ax),
    lambda ax: plots.plot_predictions(Y, P, lower=P - 1, upper=P + 1, name=ODD, ax=ax),
    lambda ax: plots.plot_predictions(Y, P, time=[0, 1, 0, 1], batch=[ODD, ODD, 2, 2], ax=ax),
    lambda ax: plots.plot_parity(Y, P, name=ODD, ax=ax),
    lambda ax: plots.plot_errors(Y, P, name=ODD, ax=ax),
    lambda ax: plots.plot_errors(Y, P, batch=[ODD, "empty", None, ODD], ax=ax),
    lambda ax: plots.plot_sensitivity(sensitivity(lambda t: t[ODD], TABLE), ax=ax),
    lambda ax: plots.plot_contour([0, 1], [0, 1], np.eye(2), name=ODD, ax=ax),
    lambda ax: plots.plot_contour([0, 1], [0, 1], np.ones((2, 2)), xlabel=ODD, ax=ax),
]


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def svg(ax):
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(text := io.StringIO(), format="svg")
    return text.getvalue()


@pytest.mark.parametrize("draw", DRAWINGS)
def test_names_are_shown_as_typed(draw, ax):
    assert draw(ax) is ax
    assert ODD in svg(ax)


def test_pyplot_is_used_only_without_axes():
    code = (
        "import sys; from matplotlib.figure import Figure; from pybiooptim import plots\n"
        "plots.plot_parity([1, 2], [1, 2], ax=Figure().subplots())\n"
        "assert 'matplotlib.pyplot' not in sys.modules\n"
        "import matplotlib; matplotlib.use('agg')\n"
        "assert plots.plot_parity([1, 2], [1, 2]).figure.number == 1"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_finished_run_keeps_its_last_value(ax):
    curves, steps = [[9, 1], [8, 2], [7, 6, 5]], [[0, 1], [0, 1], [0, 1, 10]]
    plots.plot_convergence({"a": curves}, {"a": steps}, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 8], [1, 2], [10, 2]]


def test_rows_are_sorted_and_no_line_joins_two_batches(ax):
    time = pd.Series(pd.to_datetime([2, 1, 3, 4], unit="D", utc=True), index=[9, 8, 7, 6])
    plots.plot_predictions(Y, P, time=time, batch=list("aabb"), ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [2, 1.5, np.nan, 2, 5])
    assert "Jan" in svg(ax)


def test_errors_are_predicted_minus_measured(ax):
    assert plots.plot_errors(Y, P, ax=ax).lines[1].get_ydata().tolist() == [0.5, -1, 1]


def test_a_long_record_gives_a_small_picture(ax):
    y = np.sin(np.arange(50_000) / 500)
    assert len(svg(plots.plot_predictions(y, y, lower=y - 1, upper=y + 1, ax=ax))) < 200_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"time": [1, 2]}, "shapes"), ({"lower": P}, "both"), ({"time": list("abcd")}, "dates")],
)
def test_bad_input(options, cause, ax):
    with pytest.raises(ValueError, match=cause):
        plots.plot_predictions(Y, P, ax=ax, **options)


def test_unsupported_predictions_do_not_stretch_a_contour_plots_colours(ax):
    x, y = np.arange(10), np.arange(8)
    z = np.where(x > 6, 1000, x + y[:, None])
    plots.plot_contour(x, y, z, unsupported=z == 1000, runs=[[3, 4], [50, 4]], best=(6, 7), ax=ax)
    assert 13 <= ax.collections[0].levels[-1] < 15
    assert ax.get_xlim() == (0, 9)
    assert "outside the data" in svg(ax)
    with pytest.raises(ValueError, match="a row for each of 8 y"):
        plots.plot_contour(x, y, z.T, ax=ax)
