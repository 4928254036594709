"""What is saved comes back the same, and what cannot be saved is refused."""

import zipfile
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn import config_context
from sklearn.linear_model import Ridge

import pybiooptim as pbo
from pybiooptim.optimizers import OPTIMIZERS
from tests.storage.models import assert_same, rows

DTYPES = st.one_of(
    arrays.boolean_dtypes(),
    arrays.integer_dtypes(endianness="="),
    arrays.unsigned_integer_dtypes(endianness="="),
    arrays.floating_dtypes(endianness="="),
    arrays.datetime64_dtypes(endianness="="),
    arrays.unicode_string_dtypes(endianness="="),
)
ARRAYS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.timedeltas()
VALUES = st.recursive(
    PLAIN | ARRAYS | ARRAYS.map(np.transpose) | DTYPES.flatmap(arrays.from_dtype),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["object", "array", "", 3, (1, "a")]), inner)
    ),
    max_leaves=6,
)


@pytest.fixture
def again(tmp_path):
    def save_and_load(model):
        pbo.save(model, tmp_path / "model.pbo")
        return pbo.load(tmp_path / "model.pbo")

    return save_and_load


@settings(max_examples=150)
@given(VALUES)
def test_any_plain_value_comes_back(again, value):
    assert_same(again(pbo.LSSVMRegressor(sigma2=value)).sigma2, value)


@pytest.mark.parametrize(
    "value",
    [
        range(4, 16, 2),
        pd.Timedelta("8h"),
        timedelta(days=1, microseconds=5),
        np.timedelta64(8, "h"),
        np.array(["温度", "pH"], dtype=object),
        np.array([1 + 2j]),
        np.arange(12.0).reshape(3, 4)[::2, ::-1],
        "\ud800",
    ],
    ids=ascii,
)
def test_other_settings_come_back(again, value):
    assert_same(again(pbo.LSSVMRegressor(sigma2=value)).sigma2, value)


@pytest.mark.parametrize("name", pbo.PRESETS)
def test_presets_come_back_whole(again, name):
    X, y = rows()
    model = pbo.preset(name, random_state=0)
    assert_same(again(model), model)
    quick = {"max_iter": 3, "search__n_generations": 2, "n_restarts": 1}
    model.set_params(**{key: quick[key] for key in quick.keys() & model.get_params()}).fit(X, y)
    loaded = again(model)
    assert_same(loaded, model)
    assert np.array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(X.iloc[:, ::-1])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimisers_come_back(again, name):
    optimizer = OPTIMIZERS[name](population_size=21, restart=False)
    assert again(optimizer) == optimizer


@pytest.mark.parametrize("wrapper", [np.random.Generator, np.random.RandomState])
@pytest.mark.parametrize("bits", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_a_generator_goes_on_where_it_was(again, wrapper, bits):
    X, y = rows()
    generator = wrapper(getattr(np.random, bits)(1))
    model = pbo.BPRegressor(2, n_restarts=1, max_iter=2, random_state=generator).fit(X, y)
    loaded = again(model)
    assert np.array_equal(loaded.fit(X, y).weights_, model.fit(X, y).weights_)


def test_a_series_of_settings_and_routing_do_not_stop_a_save(again):
    with config_context(enable_metadata_routing=True):
        model = pbo.LSSVMRegressor(sigma2=pd.Series([1.0, 2.0])).set_fit_request(groups=True)
    assert again(model).sigma2.tolist() == [1.0, 2.0]


def test_one_model_gives_the_same_bytes(tmp_path):
    model = pbo.LSSVMRegressor().fit(*rows())
    pbo.save(model, tmp_path / "a")
    pbo.save(pbo.load(tmp_path / "a"), tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    with zipfile.ZipFile(tmp_path / "a") as archive:
        assert archive.namelist() == ["header.json", "model.json", "arrays.bin"]


class Subclass(pbo.BPRegressor):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(), "Ridge cannot be saved"),
        (Subclass(), "Subclass cannot be saved"),
        ([1, 2], "list cannot be saved"),
        (pbo.BPRegressor(search=print), r"BPRegressor\.search is a builtins"),
        (pbo.LSSVMRegressor(sigma2=np.array([b"a"])), "sigma2 is an array of"),
    ],
)
def test_foreign_objects_are_refused_before_anything_is_written(tmp_path, model, message):
    with pytest.raises(ValueError, match=message):
        pbo.save(model, tmp_path / "model.pbo")
    assert not list(tmp_path.iterdir())


def test_a_sensor_on_a_foreign_estimator_is_refused_and_the_old_file_stays(tmp_path):
    X, y = rows()
    sensor = pbo.SoftSensor(y.name, X.columns, model=Ridge(), verbose=False).fit(X.join(y))
    (tmp_path / "model.pbo").write_text("old")
    with pytest.raises(ValueError, match=r"SoftSensor\.model is a sklearn\..*Ridge"):
        sensor.save(tmp_path / "model.pbo")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
