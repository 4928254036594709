"""Files that users have saved keep opening, on either back end."""

import dataclasses
from collections import defaultdict
from functools import cache

import numpy as np
import pytest

import pybiooptim as pbo
from pybiooptim.storage.classes import CLASSES, stored_class, stored_name
from tests.storage.models import KINDS, assert_same, is_ours, predictions, read_rows
from tests.storage.write_fixtures import CURRENT, FIXTURES

CHANGED = (
    "What a model file holds has changed. Raise FORMAT_VERSION, make `load` convert the older "
    "format, and add fixtures for the new one. The committed fixtures must stay as they are."
)


@cache
def fitted(kind):
    return KINDS[kind]()


def attributes(value, found):
    """Add the attribute names of every object inside `value` to `found`, by class."""
    if is_ours(value):
        found[stored_name(value)] |= set(vars(value))
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            attributes(item, found)
    return found


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.pbo")), ids=lambda path: path.stem)
def test_every_fixture_predicts_what_it_did(backend, path):
    table = read_rows(path.with_suffix(".csv"))
    expected = table.filter(like="expected_")
    said = predictions(pbo.load(path), table.drop(columns=expected.columns))
    np.testing.assert_allclose(said.reshape(expected.shape), expected, rtol=1e-7)


def test_stored_attributes_change_only_with_the_format_version():
    now = attributes([fitted(kind)[0] for kind in KINDS], defaultdict(set))
    try:
        then = attributes([pbo.load(CURRENT / f"{kind}.pbo") for kind in KINDS], defaultdict(set))
    except ValueError as error:
        pytest.fail(f"{CHANGED} {error}")
    for name in now.keys() & then.keys():
        assert now[name] == then[name], CHANGED
    assert then.keys() == CLASSES.keys(), "Every class that can be stored needs a fixture."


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


@pytest.mark.parametrize("name", CLASSES)
def test_every_listed_class_is_one_whose_attributes_can_be_checked(name):
    kind = stored_class(name)
    assert stored_name(object.__new__(kind)) == name
    assert dataclasses.is_dataclass(kind) or hasattr(kind, "get_params")
