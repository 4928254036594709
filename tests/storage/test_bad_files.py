"""Damaged, foreign, newer and oversized files get a ValueError, and cost little memory."""

import contextlib
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybiooptim as pbo
from pybiooptim.storage import container
from tests.storage.models import assert_same, rows
from tests.storage.write_fixtures import CURRENT

GOOD = CURRENT / "ls-svm.pbo"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bad.pbo"


def rezip(path, compress=(), **changes):
    with zipfile.ZipFile(GOOD) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = changes.get(name.split(".")[0], bytes)(old.read(name))
            new.writestr(name, content, zipfile.ZIP_DEFLATED if name in compress else None)


def refused(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            pbo.load(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@settings(max_examples=300)
@given(st.integers(-250, 250) | st.integers(0, GOOD.stat().st_size - 1), st.integers(1, 255))
def test_a_changed_byte_is_noticed_or_harmless(path, place, flip):
    content = bytearray(GOOD.read_bytes())
    content[place] ^= flip
    path.write_bytes(content)
    try:
        loaded = pbo.load(path)
    except ValueError as error:
        loaded = str(error)
    if isinstance(loaded, str):
        assert "bad.pbo" in loaded
    else:
        assert_same(loaded, pbo.load(GOOD))


@given(st.integers(0, GOOD.stat().st_size - 1))
def test_a_cut_file_is_refused(path, size):
    path.write_bytes(GOOD.read_bytes()[:size])
    refused(path, "its end is missing|not a pybiooptim model")


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps(pbo.BPRegressor())], ids=len)
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    refused(path, "not a pybiooptim model file")


def test_another_archive_is_refused(path):
    with path.open("wb") as stream:
        np.savez(stream, weights=np.ones(3))
    refused(path, "not a pybiooptim model file")


def test_a_missing_file_is_not_called_damaged(path):
    with pytest.raises(FileNotFoundError):
        pbo.load(path)


@pytest.mark.parametrize(
    ("version", "message"),
    [(container.FORMAT_VERSION + 1, "newer pybiooptim.*Upgrade"), (0, "damaged"), ("1", "damaged")],
)
def test_other_versions_are_refused(path, version, message):
    rezip(path, header=lambda text: json.dumps(json.loads(text) | {"version": version}))
    refused(path, message)


def test_an_edited_file_is_refused(path):
    rezip(path, model=lambda text: text.replace(b'"degree":3', b'"degree":4'))
    refused(path, "checksum")


def test_a_compressed_member_is_not_unpacked(path):
    rezip(path, compress=["arrays.bin"], arrays=lambda _: bytes(50_000_000))
    refused(path, "compressed")


def test_what_is_too_large_to_load_is_not_saved(path, monkeypatch):
    model = pbo.load(GOOD)
    monkeypatch.setitem(container._MOST_BYTES, "arrays.bin", 100)
    refused(GOOD, "the limit is 100")
    with pytest.raises(ValueError, match="the limit is 100"):
        pbo.save(model, path)
    assert not path.exists()


LONG = {"range": [0, 10**9, 1]}
TWISTER = [["bit_generator", "MT19937"], ["state", {"dict": [["pos", -(10**9)]]}]]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"array": ["<f8", [10**6, 10**6], "C"]}, "larger than the file"),
        ({"array": ["<f8", [-1], "C"]}, "impossible shape"),
        ({"array": ["|O", [1], "C"]}, "unknown type"),
        ({"array": ["object", [1], LONG]}, "a range stands"),
        ({"tuple": LONG}, "a range stands"),
        ({"dict": [LONG]}, "a range stands"),
        ({"object": ["pathlib.Path", {}]}, "unknown kind of record"),
        ({"object": ["bp", {}]}, "missing or of another type"),
        ({"object": ["term", {"kind": "rbf"}]}, "missing or of another type"),
        ({"object": ["network", {"layout": 1, "centers": 2}]}, "of another type"),
        ({"generator": {"dict": TWISTER}}, "state is impossible"),
        ({"code": "1"}, "unknown kind"),
        ([1], "holds no model"),
    ],
)
def test_impossible_content_under_a_right_checksum_is_refused(path, tree, message):
    path.write_bytes(container.pack(tree, bytes(64)))
    refused(path, message)


def test_endless_nesting_is_refused(path):
    rezip(path, header=lambda _: b"[" * 60_000)
    refused(path, "damaged")


@settings(max_examples=150)
@given(st.sampled_from(["cga-bp", "ls-svm", "pso-rbf"]), st.data())
def test_arrays_that_do_not_fit_together_never_reach_memory(path, kind, data):
    model = pbo.load(CURRENT / f"{kind}.pbo")
    state = vars(
        data.draw(st.sampled_from([model, getattr(model, "network_", None) or model.expansion_]))
    )
    name = data.draw(st.sampled_from([k for k, v in state.items() if isinstance(v, np.ndarray)]))
    array = state[name]
    changed = [array[:0], array[..., :-1], array.T, array[None], None]
    if array.dtype.kind == "i":
        changed += [array + 2**40, -array - 1, array * 0]
    state[name] = data.draw(st.sampled_from(changed))
    pbo.save(model, path)
    X = rows()[0]
    with contextlib.suppress(ValueError, TypeError, AttributeError, UserWarning):
        assert len(pbo.load(path).predict(X)) in (0, len(X))
