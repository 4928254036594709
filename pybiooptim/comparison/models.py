"""The models of a comparison, by label."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from typing import Any

from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from pybiooptim._options import option
from pybiooptim._parameters import check_choice, refuse
from pybiooptim.regressors.presets import PRESETS, preset

# Response surfaces by least squares. Scaling first keeps an input apart from its own square.
_SURFACES: dict[str, Callable[[], Any]] = {
    "linear": lambda: make_pipeline(StandardScaler(), LinearRegression()),
    "quadratic": lambda: make_pipeline(
        StandardScaler(), PolynomialFeatures(2, include_bias=False), LinearRegression()
    ),
}
MODEL_NAMES = (*PRESETS, *_SURFACES)


def named_models(models: Any, baseline: str | None = None) -> dict[str, Any]:
    """Estimators by label, from names and estimators. A `baseline` not among them is added."""
    if isinstance(models, str) or hasattr(models, "fit"):
        models = [models]
    if not isinstance(models, Iterable):
        refuse("models", models, "a list or dict of models' names and regressors")
    if isinstance(models, Mapping):
        pairs = [(str(label), model) for label, model in models.items()]
    else:
        pairs = [(m if isinstance(m, str) else type(m).__name__, m) for m in models]
    if not pairs:
        raise ValueError(f"{option('models')} is empty: name at least one model.")
    totals, seen, named = Counter(label for label, _ in pairs), Counter[str](), {}
    for label, model in pairs:
        seen[label] += 1
        named[f"{label} #{seen[label]}" if totals[label] > 1 else label] = _estimator(model)
    if baseline is not None:
        check_choice("baseline", baseline, list(dict.fromkeys([*named, *MODEL_NAMES])))
        if baseline not in named:
            named[baseline] = _estimator(baseline)
    return named


def _estimator(model: Any) -> Any:
    if isinstance(model, str):
        check_choice("models", model, MODEL_NAMES)
        return _SURFACES[model]() if model in _SURFACES else preset(model)
    methods = ("fit", "predict", "get_params")
    is_estimator = not isinstance(model, type) and all(hasattr(model, m) for m in methods)
    # A SoftSensor has those methods too, but its fit takes a table alone.
    if not is_estimator or list(signature(model.fit).parameters) == ["table"]:
        refuse("models", model, "a model's name or an instance of a scikit-learn regressor")
    return model
