"""A fitted regressor or sensor, seen as one thing: a response to its inputs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_array, check_is_fitted

from pybiooptim._columns import find_column
from pybiooptim._parameters import refuse
from pybiooptim._series import as_frame
from pybiooptim._types import Floats
from pybiooptim.regressors.base import ScaledRegressor
from pybiooptim.regressors.uncertainty import nearby_errors

# A search ends where a model errs most. There a regressor's plain 90 % interval held 76 % of new
# measurements in simulated studies, and it had to be 1.4 times as wide to hold 90 %.
_WIDENING = 1.4


@dataclass(frozen=True)
class Response:
    """`answer` gives rows of inputs a `prediction`, `lower`, `upper` and `unfamiliar`.

    `final_answer` is the same with the interval to report, which the search does not go by.
    """

    inputs: list[Any]
    rows: Floats
    answer: Callable[[Floats], pd.DataFrame]
    final_answer: Callable[[Floats], pd.DataFrame]
    target: Any = "value"
    # Then a wide interval is no sign of doubt, and avoiding one would mean avoiding the peak.
    widens_with_level: bool = False


def read_response(model: Any, X: Any, labels: list[Any]) -> Response:
    """`labels` name the inputs of a model that has no names, if there is one for each."""
    if isinstance(model, type) or not hasattr(model, "fit") or not hasattr(model, "predict"):
        refuse("model", model, "a fitted regressor or SoftSensor")
    check_is_fitted(model)
    if hasattr(model, "steady_answers"):
        model = _one_target(model)
        inputs = list(model.layout_.inputs)
        rows = _read_rows(model.typical_rows_ if X is None else X, inputs)
        answer = partial(_ask_sensor, model)
        return Response(inputs, rows, answer, answer, model.layout_.target, widens_with_level=True)
    names = list(getattr(model, "feature_names_in_", ()))
    if X is None and isinstance(model, ScaledRegressor):
        X = model._kept_rows()[0].x
    rows = _read_rows(X, names)
    inputs = names or [f"x{place}" for place in range(rows.shape[1])]
    if not names and len(labels) == len(inputs) and set(labels).isdisjoint(inputs):
        inputs = labels
    answer = partial(_ask_regressor, model, names, _has_deviations(model))
    return Response(inputs, rows, answer, partial(answer, locally=True))


def _one_target(sensor: Any) -> Any:
    (target, own), *others = sensor.sensors_.items()
    if others:
        raise ValueError(
            f"The sensor has several targets. Pass the one to be optimised: sensors_[{target!r}]."
        )
    if own.layout_.labels:
        raise ValueError(
            f"The input {next(iter(own.layout_.labels))!r} holds labels, and an optimum is sought "
            "over numbers. Fit a sensor for each label, or use suggest, which takes categories."
        )
    return own


def _read_rows(X: Any, names: list[Any]) -> Floats:
    if X is None:
        raise ValueError("This model does not hold its training inputs. Pass them as X=.")
    if names and hasattr(X, "columns"):
        table = as_frame(X)
        X = table[[find_column(table.columns, name) for name in names]]
    rows = check_array(X, dtype=np.float64, input_name="X")
    if names and rows.shape[1] != len(names):
        raise ValueError(f"X has {rows.shape[1]} columns, but the model has {len(names)} inputs.")
    return rows


def _has_deviations(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _has_deviations(model[-1])
    return "return_std" in inspect.signature(model.predict).parameters


def _nearby_errors(model: Any, X: Any) -> Any:
    """Models round off a narrow peak, so their errors there can be far above their usual ones."""
    if isinstance(model, Pipeline):
        return _nearby_errors(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return nearby_errors(model, np.asarray(X)).ravel() if isinstance(model, ScaledRegressor) else 0


def _ask_sensor(sensor: Any, x: Floats) -> pd.DataFrame:
    answers = sensor.steady_answers(x)
    # The status names one finding only, and `degraded` hides `unfamiliar`.
    if (answers["status"] == "degraded").any():
        return answers.assign(unfamiliar=np.isnan(sensor.steady_state(x)))
    return answers.assign(unfamiliar=answers["status"] == "unfamiliar")


def _ask_regressor(
    model: Any, names: list[Any], has_deviations: bool, x: Floats, locally: bool = False
) -> pd.DataFrame:
    X = pd.DataFrame(x, columns=names) if names else x
    mean, deviation = (
        model.predict(X, return_std=True) if has_deviations else (model.predict(X), np.nan)
    )
    if np.size(mean) != len(x):
        raise ValueError("The model has several outputs. Fit one to the output to be optimised.")
    mean, least = np.ravel(mean), _nearby_errors(model, X) if locally else 0
    margin = _WIDENING * np.maximum(ndtri(0.95) * np.ravel(deviation), least)
    bounds = {"lower": mean - margin, "upper": mean + margin}
    return pd.DataFrame({"prediction": mean, **bounds, "unfamiliar": False})
