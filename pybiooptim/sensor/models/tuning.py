"""The sensor's kernels, and how their settings are found."""

from dataclasses import dataclass, replace

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.covariance import Covariance, Term
from pybiooptim.regressors.evidence import tune
from pybiooptim.regressors.system import solve
from pybiooptim.sensor.data.records import Examples, typical_gap
from pybiooptim.sensor.features.scaling import input_scale, target_scale
from pybiooptim.sensor.models.gaussian_process import Design, GaussianProcess

# Keeps the equations solvable when the data have no noise at all.
_LEAST_NOISE = 1e-8


@dataclass(frozen=True)
class Recipe:
    """One view of the data. Different views make different mistakes, which a mean cancels."""

    name: str
    kind: str = "matern"  # of the main term
    power: float = 1.0  # of the target, if that is never negative
    bend: str = "none"  # of the inputs
    extrapolation: float = 0.5  # how far past their range the inputs are followed
    length_spread: float = 1.0  # how freely each input's length leaves the common one
    rough: bool = False  # adds a short, rough term: local detail that, with time, also fades
    drifts: tuple[float, ...] = ()  # the starting lengths of the drift terms, in lab intervals
    trials: int = 20


def tune_process(
    recipe: Recipe, labs: Examples, columns: Integers, step: float, sample: Integers
) -> tuple[GaussianProcess, Floats]:
    """Scale on all of `labs`, and tune on the `sample` of them. Also returns the loss curve."""
    design = Design(
        columns, input_scale(labs.features[:, columns], recipe.extrapolation, recipe.bend), step
    )
    target = target_scale(labs.y, recipe.power)
    gap = typical_gap(labs) / step if recipe.drifts else 1.0
    start = Covariance(_terms(recipe, len(columns), gap if gap > 0 else 1.0))
    points, y = design.apply(labs.take(sample)), target.apply(labs.y[sample])[:, None]
    noise = 0.2 if recipe.drifts else 0.03
    tuned = tune(start, points, y, np.full(len(y), noise), 3.0, recipe.trials)
    terms = tuned.covariance.terms
    noise = noise * tuned.noise_factor + _LEAST_NOISE * sum(term.amplitude for term in terms)
    # Tuning finds only ratios. The likeliest overall variance turns them into variances.
    solution = solve(tuned.covariance, points, y, np.full(len(y), noise))
    variance = max(float(np.sum((y - solution.bias) * solution.coefficients)) / len(y), 1e-3)
    terms = tuple(replace(term, amplitude=term.amplitude * variance) for term in terms)
    return GaussianProcess(design, target, Covariance(terms), noise * variance), tuned.curve


def _terms(recipe: Recipe, count: int, gap: float) -> tuple[Term, ...]:
    features, unit = np.arange(count), np.full(count, count**0.5)
    clock = np.array([count, count + 1])  # time and batch
    free = {"common_spread": 1.5, "amplitude_spread": 2.0}

    def term(kind: str, columns: Integers, lengths: Floats, size: float, **spreads: float) -> Term:
        return Term(kind, columns, lengths, size, 1, **spreads)

    if recipe.kind == "linear":
        terms = [term("linear", features, unit, 1.0)]
    else:
        spreads = {"common_spread": 1.5, "length_spread": recipe.length_spread}
        terms = [
            term(recipe.kind, features, 2 * unit, 1.0, **spreads),
            term("linear", features, unit, 0.2, amplitude_spread=2.0),
        ]
    if recipe.rough and recipe.drifts:
        columns, lengths = np.r_[features, clock], np.r_[2 * unit, 20 * gap, 20 * gap]
        terms.append(term("exponential", columns, lengths, 0.2, length_spread=0.7, **free))
    elif recipe.rough:
        terms.append(term("exponential", features, unit, 0.03, length_spread=1.0, **free))
    for length in recipe.drifts:
        terms.append(term("exponential", clock, np.full(2, length * gap), 0.2, **free))
    return tuple(terms)


def drift_terms(process: GaussianProcess) -> tuple[Term, ...]:
    """The terms that depend on time and batch alone."""
    return tuple(term for term in process.covariance.terms if term.columns[0] > 0)
