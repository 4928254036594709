"""Small models of every kind, on simulated data, and ways to compare them."""

import numpy as np
import pandas as pd

import pybiooptim as pbo


def rows(count=20):
    record = pbo.datasets.simulate_ditch()
    return record.X.iloc[:count, :3], record.y.iloc[:count]


def _regressor(model):
    X, y = rows(24)
    return model.fit(X[:20], y[:20]), X[20:]


_SHORT = {"population_size": 6, "n_generations": 2}


def _searched(optimizer):
    search = optimizer(**_SHORT)
    return _regressor(pbo.BPRegressor(2, search=search, n_restarts=2, max_iter=5, random_state=0))


def _sensor(record, table, time=None, batch=None, **settings):
    """A sensor that has been fitted and then updated, and the last four rows."""
    inputs = record.inputs[:3]
    table = table[[*filter(None, [time, batch]), *inputs, record.target]]
    sensor = pbo.SoftSensor(record.target, inputs, time, batch, coverage=0.8, verbose=False)
    return sensor.set_params(**settings).fit(table[:-10]).update(table[-10:-4]), table[-4:]


def _timed_sensor():
    record = pbo.datasets.simulate_plant_record(days=12)
    return _sensor(record, record.table, record.time, lab_delay=record.lab_delay)


def _cycle_sensor():
    """The lab samples at midnight, and one input has a daily rhythm."""
    record = pbo.datasets.simulate_plant_record(days=40)
    table, midnight = record.table, record.table[record.time].dt.hour == 0
    values = table[record.target].interpolate(limit_direction="both").where(midnight)
    table = table.assign(
        **{record.target: values, record.inputs[0]: table[record.inputs[0]] + 5000 * midnight}
    )
    return _sensor(record, table, record.time, lab_delay=record.lab_delay)


def _untimed_sensor():
    record = pbo.datasets.simulate_ditch()
    return _sensor(record, record.table[:34])


def _batch_sensor(model="ls-svm"):
    record = pbo.datasets.simulate_fermenter()
    table = record.table.groupby(record.batch).head(12)[:36]
    return _sensor(record, table, record.time, record.batch, lab_delay=0, model=model)


def _spectra():
    rng, channels = np.random.default_rng(0), np.linspace(0, 1, 50)
    amounts = rng.uniform(size=(24, 2))
    x = amounts @ np.exp(-(((channels - [[0.3], [0.5]]) / 0.2) ** 2)) + 0.01 * rng.normal(
        size=(24, 50)
    )
    table = pd.DataFrame(x.round(3)).add_prefix("nm")
    sensor = pbo.SoftSensor("sugar", list(table), coverage=0.8, verbose=False)
    return sensor.fit(table.assign(sugar=amounts[:, 0])[:20]), table[20:]


def _lab_sensor():
    """Two targets from flow-weighted composites, with a text input and results below a limit."""
    record = pbo.datasets.simulate_plant_record(days=12)
    table, cod = record.table, record.table[record.target]
    ss = (cod / 4).astype(object).mask(cod < cod.quantile(0.2), f"<{cod.quantile(0.2) / 4:.2f}")
    table = table.assign(line=np.where(table.index // 9 % 2, "A", "B"), ss=ss)
    inputs = [*record.inputs[:2], "line"]
    sensor = pbo.SoftSensor(
        [record.target, "ss"], inputs, record.time, coverage=0.8, verbose=False,
        lab_delay={record.target: "8h", "ss": "2h"}, lab_covers="6h", lab_weight=inputs[0],
        limit={"ss": 12},
    )  # fmt: skip
    table = table[[record.time, *inputs, record.target, "ss"]]
    return sensor.fit(table[:-10]).update(table[-10:-4]), table[-4:]


# Each gives a fitted model and new rows for it.
KINDS = {
    "timed-sensor": _timed_sensor,
    "cycle-sensor": _cycle_sensor,
    "totals-sensor": lambda: _batch_sensor("auto"),
    "spectra": _spectra,
    "two-labs": _lab_sensor,
    "untimed-sensor": _untimed_sensor,
    "batch-sensor": _batch_sensor,
    "bp-bayes": lambda: _regressor(
        pbo.BPRegressor((3, 2), solver="bayes", n_restarts=2, max_iter=5, random_state=0)
    ),
    "ga-bp": lambda: _searched(pbo.GA),
    "cga-bp": lambda: _searched(pbo.ClonalGA),
    "cs-bp": lambda: _searched(pbo.CuckooSearch),
    "cma-bp": lambda: _searched(pbo.CMAES),
    "hit-rate-search": lambda: _regressor(
        pbo.HitRateSearch((2,), goals=(0.2,), n_restarts=2, random_state=np.random.default_rng(0))
    ),
    "ls-svm": lambda: _regressor(pbo.LSSVMRegressor()),
    "ga-rbf": lambda: _regressor(
        pbo.RBFRegressor(3, search=pbo.AdaptiveGA(**_SHORT), random_state=0)
    ),
    "pso-rbf": lambda: _regressor(pbo.RBFRegressor(3, search=pbo.PSO(**_SHORT), random_state=0)),
}


def predictions(model, table):
    """Predictions, with their intervals if the model gives any."""
    said = model.predict(table)
    if not hasattr(said, "columns"):
        return said
    names = said.columns.get_level_values(-1)
    return said.loc[:, names.isin(["prediction", "lower", "upper", "p_above"])].to_numpy()


def is_ours(value):
    return type(value).__module__.startswith("pybiooptim")


def assert_same(first, second):
    assert type(first) is type(second)
    if is_ours(first):
        assert_same(*(dict(sorted(vars(each).items())) for each in (first, second)))
    elif isinstance(first, np.random.Generator):
        assert_same(first.bit_generator.state, second.bit_generator.state)
    elif isinstance(first, dict):
        assert_same(list(first.items()), list(second.items()))
    elif isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    elif isinstance(first, np.ndarray) and first.dtype != object:
        assert (first.dtype, first.shape) == (second.dtype, second.shape)
        assert first.tobytes() == second.tobytes()
    else:
        assert repr(first) == repr(second)


def read_rows(path):
    table = pd.read_csv(path)
    return table.assign(date=pd.to_datetime(table["date"])) if "date" in table else table
