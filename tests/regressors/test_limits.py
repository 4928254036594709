"""Ctrl-C, and work that is too large."""

import numpy as np
import pytest

import pybiooptim as pbo
from tests.processes import needs_linux, run_python, seconds_to_stop
from tests.regressors.models import smooth_data

X, Y = smooth_data(400_000, noise=0.3)
ENDLESS = {"validation_fraction": 0, "max_iter": 10**6, "random_state": 0}
SLOW = {
    "one huge step": (pbo.BPRegressor((40, 30), n_restarts=1, **ENDLESS), 400_000),
    "restarts": (pbo.BPRegressor(n_restarts=5000, **ENDLESS), 200),
    "descent": (pbo.BPRegressor(200, solver="adaptive", n_restarts=2, **ENDLESS), 100_000),
    "search": (pbo.BPRegressor(100, search=pbo.GA(2000, 50), **ENDLESS), 50_000),
    "hit rate": (pbo.HitRateSearch(goals=[0.0]), 500),
    "rbf": (pbo.RBFRegressor(200, solver="gd", max_iter=10**6), 100_000),
    "ls-svm": (pbo.LSSVMRegressor(C=1.0, sigma2=1.0), 12_000),
    "landmarks": (pbo.LSSVMRegressor(C=1.0, sigma2=1.0), 400_000),
}


@needs_linux
@pytest.mark.parametrize("name", SLOW)
def test_ctrl_c_stops_a_fit_and_keeps_the_one_before(backend, name):
    model, rows = SLOW[name]
    slow = model.get_params(deep=False)
    quick = {"max_iter": 1, "n_restarts": 1, "search": None}
    model = type(model)(**slow | {k: v for k, v in quick.items() if k in slow}).fit(X[:30], Y[:30])
    before = model.predict(X[:5])
    assert seconds_to_stop(lambda: model.set_params(**slow).fit(X[:rows], Y[:rows])) < 0.5
    np.testing.assert_array_equal(model.predict(X[:5]), before)


@needs_linux
@pytest.mark.parametrize(
    "model",
    [pbo.BPRegressor((300, 300), solver="gd", max_iter=0), pbo.LSSVMRegressor(C=1.0, sigma2=1.0)],
)
def test_ctrl_c_stops_a_prediction(backend, model):
    before, many = model.fit(X[:2000], Y[:2000]).predict(X[:5]), np.tile(X, (10, 1))
    assert seconds_to_stop(lambda: model.predict(many)) < 0.5
    np.testing.assert_array_equal(model.predict(X[:5]), before)


@needs_linux
def test_too_much_work_is_refused_before_it_is_allocated():
    code = """
import re, resource, numpy as np, pybiooptim as pbo
x = np.random.default_rng(0).normal(size=(60_000, 3))
models = [
    pbo.LSSVMRegressor(solver="exact"), pbo.LSSVMRegressor(C=1.0, sigma2=1.0, n_landmarks=30_000),
    pbo.BPRegressor((300, 300), solver="lm"), pbo.BPRegressor((10**5, 10**5), solver="gd"),
    pbo.BPRegressor(n_restarts=10**9), pbo.RBFRegressor(50_000), pbo.HitRateSearch(),
]
pbo.LSSVMRegressor().fit(x[:99], x[:99, 0])
used = int(re.search(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
models[-1].set_params(n_restarts=10**5)
for model in [*models, pbo.LSSVMRegressor(C=1.0, sigma2=1.0)]:
    try:
        model.fit(*((x, x[:, 0]) if model in models else (x[:12_000], x[:12_000, 0])))
    except (ValueError, MemoryError) as error:
        print(isinstance(error, MemoryError) or error)
"""
    *refusals, within_the_limit = run_python(code).stdout.splitlines()
    ways = [
        "nystrom",
        "n_landmarks",
        "lbfgs",
        "hidden_layer",
        "n_restarts",
        "n_centers",
        "n_restarts",
    ]
    for refusal, way_round in zip(refusals, ways, strict=True):
        assert way_round in refusal.partition("the limit is 2 GiB.")[2]
    assert within_the_limit == "True", "running out of memory is a MemoryError, not a crash"
