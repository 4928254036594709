"""Files that users have saved keep opening, on either back end."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from pybiooptim.storage import container, schema
from pybiooptim.storage.values import Reader, Writer
from tests.storage.models import KINDS, assert_same, predictions, read_rows
from tests.storage.write_fixtures import CURRENT, FIXTURES

CHANGED = (
    "What a model file holds has changed. Raise FORMAT_VERSION, add an upgrade, and add fixtures "
    "for the new format. The committed fixtures must stay as they are."
)


@cache
def fitted(kind):
    return KINDS[kind]()


def fields_in(value, found):
    """Add the field names of every record inside `value` to `found`, by kind."""
    if isinstance(value, schema.Record):
        found.setdefault(value.kind, set()).update(value.fields)
        value = value.fields
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            fields_in(item, found)
    return found


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.pbo")), ids=lambda path: f"{path.parent.name} {path.stem}"
)
def test_every_fixture_predicts_what_it_did(backend, path):
    table = read_rows(path.with_suffix(".csv"))
    expected = table.filter(like="expected_")
    said = predictions(pbo.load(path), table.drop(columns=expected.columns))
    np.testing.assert_allclose(said.reshape(expected.shape), expected, rtol=1e-7)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*-sensor.pbo")), ids=str)
def test_every_stored_sensor_goes_on_learning(path, tmp_path):
    sensor, table = pbo.load(path), read_rows(path.with_suffix(".csv"))
    first, rest = table[:2].assign(**{sensor.target: table["expected_2"][:2]}), table[2:]
    if sensor.lab_delay:  # so that the values are due
        first["date"] -= pd.Timedelta(sensor.lab_delay)
        first = first[["date", sensor.target]]
    replayed = sensor.replay(pd.concat([first, rest.drop(columns=sensor.target)]))[2:]
    sensor.update(first).save(tmp_path / "new.pbo")
    assert sensor.last_update_.labs_new + sensor.last_update_.labs_corrected == 2
    said = predictions(pbo.load(tmp_path / "new.pbo"), rest)
    assert (said[:, 0] > rest["expected_0"]).all()
    np.testing.assert_allclose(said[:, 0], replayed["prediction"])
    assert sensor.health().fit["rmse"] == sensor.scores_["rmse"]
    assert len(sensor.held_out_) == sensor.scores_["held_out"]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-1/*-sensor.pbo")), ids=str)
def test_a_format_1_sensor_keeps_its_score(path):
    tree, arrays, _ = container.unpack(path)
    stored, now = Reader(arrays).read(tree).fields["scores_"], pbo.load(path).scores_
    for name in stored.keys() - {"wild_unscored"}:
        assert now[name] == stored[name], name


def test_the_schema_changes_only_with_the_format_version():
    stored = {}
    for kind in KINDS:
        tree, arrays, _ = container.unpack(CURRENT / f"{kind}.pbo")
        fields_in(Reader(arrays).read(tree), stored)
    assert stored.keys() == set(schema.kinds().values()), "Every kind of record needs a fixture."
    for kind, names in stored.items():
        required = {name for name, field in schema.fields(kind).items() if field.required}
        assert required <= names <= schema.fields(kind).keys(), CHANGED
    assert stored["sensor"] == schema.fields("sensor").keys(), CHANGED


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_comes_back_whole(tmp_path, kind):
    model, table = fitted(kind)
    pbo.save(model, tmp_path / "model.pbo")
    loaded = pbo.load(tmp_path / "model.pbo")
    assert_same(loaded, model)
    assert np.array_equal(predictions(loaded, table), predictions(model, table))


def test_a_file_from_either_back_end_loads_on_the_other(tmp_path, backend):
    if pbo.kernels._core is None:
        pytest.skip("the C++ core is not loaded")
    model, table = KINDS["ls-svm"]()
    expected = model.predict(table)
    pbo.save(model, tmp_path / "model.pbo")
    pbo.kernels.use("numba" if backend == "cpp" else "cpp")
    np.testing.assert_allclose(pbo.load(tmp_path / "model.pbo").predict(table), expected, 1e-9)


def test_a_stored_constant_outlives_a_change_of_the_default(tmp_path):
    sensor, table = fitted("timed-sensor")
    tree = Writer().write(sensor, "sensor")["object"][1]
    assert (tree["fitted.limits.lab_values"], tree["fitted.status.alarm"]) == (1200, 6.0)
    model = sensor.fitted_.model
    stiff = [replace(process, bias_variance=1e-6) for process in model.processes]
    other = copy.copy(sensor)
    other.fitted_ = replace(sensor.fitted_, model=replace(model, processes=stiff))
    other.save(tmp_path / "model.pbo")
    said = predictions(pbo.load(tmp_path / "model.pbo"), table)
    assert np.array_equal(said, predictions(other, table))
    assert not np.allclose(said, predictions(sensor, table))
