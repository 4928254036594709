"""The papers' figures, drawn from an experiment."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pybiooptim import plots
from pybiooptim.claims.experiment import Experiment

_ERROR = "training MSE / variance"


def panels() -> tuple[Figure, list[Axes]]:
    figure = Figure((11, 3.3), layout="constrained")
    return figure, list(figure.subplots(1, 3))


def convergence_figure(experiment: Experiment, labels: list[str], shown: str = "") -> Figure:
    """Convergence by iterations and by passes, and the predictions of `shown` or the last."""
    figure, (left, middle, right) = panels()
    scales = experiment.variances()
    trials = {label: list(zip(experiment.trials[label], scales, strict=True)) for label in labels}
    errors = {k: [t.progress[1] / scale for t, scale in v] for k, v in trials.items()}
    plots.plot_convergence(
        errors, xlabel="generations and training steps", ylabel=_ERROR, ax=left
    ).set_xscale("symlog", linthresh=1)
    left.set_xlim(left=0)
    passes = {k: [t.progress[0] for t, _ in v] for k, v in trials.items()}
    xlabel = "passes over the data, search included"
    plots.plot_convergence(errors, passes, xlabel=xlabel, ylabel=_ERROR, ax=middle)
    middle.set_xscale("log")
    draw_predictions(experiment, shown or labels[-1], right)
    return figure


def draw_predictions(experiment: Experiment, label: str, ax: Axes) -> None:
    """The test rows of the seed with the median error: neither a lucky run nor an unlucky one."""
    errors = experiment.values(label)
    index = np.argsort(errors)[len(errors) // 2]
    rows, (_, test) = experiment.draws[index].rows, experiment.draws[index].split
    predicted = experiment.trials[label][index].predictions
    batch = None if rows.batch is None else rows.batch[test]
    name = f"simulated {rows.target}"
    plots.plot_predictions(rows.y[test], predicted, batch=batch, name=name, ax=ax)
    ax.set_xlabel(f"test row ({label}, median seed)")
