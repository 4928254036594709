"""Each paper's method with its paper's settings. docs/methods.md says what is reconstructed."""

from typing import Any

from pybiooptim._parameters import check_choice
from pybiooptim.optimizers.papers import paper_optimizer
from pybiooptim.regressors.base import ScaledRegressor
from pybiooptim.regressors.bp import BPRegressor
from pybiooptim.regressors.hit_rate_search import HitRateSearch
from pybiooptim.regressors.lssvm import LSSVMRegressor
from pybiooptim.regressors.rbf import RBFRegressor

# No paper gives these, so they are MATLAB's defaults.
_MATLAB = {"max_iter": 1000, "learning_rate": 0.01}
# One network, and a plain start from the range that the searches cover.
_ONE_NETWORK = {**_MATLAB, "n_restarts": 1, "init": "uniform"}
_COMPOST = {
    **_ONE_NETWORK,
    "hidden_layer_sizes": (14,),
    "solver": "lm",
    "validation_fraction": 0.15,
    # The four validation rows of a small design often prefer the untrained start.
    "min_iter": 5,
    "feature_range": (0.0, 1.0),
}
_FERMENTER = {
    **_ONE_NETWORK,
    "hidden_layer_sizes": (10,),
    "solver": "adaptive",
    "validation_fraction": 0.0,
}
# The paper's nine centres were chosen from its own data, and so are these.
_COAGULANT = {**_MATLAB, "n_centers": None, "solver": "lstsq"}

_RECIPES: dict[str, tuple[type[ScaledRegressor], dict[str, Any]]] = {
    "bp": (BPRegressor, _COMPOST),
    "ga-bp": (BPRegressor, _COMPOST),
    "cga-bp": (BPRegressor, _COMPOST),
    "lm-bp": (HitRateSearch, {"n_restarts": None}),
    "cs-bp": (BPRegressor, _FERMENTER),
    "ls-svm": (LSSVMRegressor, {"kernel": "rbf", "tuning": "coordinate"}),
    "rbf": (RBFRegressor, _COAGULANT),
    "ga-rbf": (RBFRegressor, _COAGULANT),
    "pso-rbf": (RBFRegressor, _COAGULANT),
}
_SEARCHED = ("ga-bp", "cga-bp", "cs-bp", "ga-rbf", "pso-rbf")
PRESETS = tuple(_RECIPES)


def preset(name: str, **overrides: Any) -> ScaledRegressor:
    """A new regressor with the settings of a published method.

    Parameters
    ----------
    name : str
        One of `PRESETS`: "bp", "ga-bp", "cga-bp", "lm-bp", "cs-bp", "ls-svm", "rbf", "ga-rbf" or
        "pso-rbf".
    **overrides : dict
        Settings to change. Those of the search are named like ``search__population_size``.

    Returns
    -------
    BPRegressor, HitRateSearch, LSSVMRegressor or RBFRegressor
        Not yet fitted.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> model = pbo.preset("ga-bp", search__population_size=80)
    >>> model.hidden_layer_sizes, model.search.population_size
    ((14,), 80)
    """
    check_choice("preset", name, PRESETS)
    kind, settings = _RECIPES[name]
    search = {"search": paper_optimizer(name)} if name in _SEARCHED else {}
    return kind(**settings, **search).set_params(**overrides)
