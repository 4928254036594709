"""Each public name documents every parameter with its type and default, and its example runs."""

import ast
import dataclasses
import doctest
import inspect
import re
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
MODULES = ["", ".analysis", ".claims", ".datasets", ".plots", ".report", ".storage", ".tables"]


def exported(module):
    values = {name: getattr(import_module(module), name) for name in import_module(module).__all__}
    return {f"{module}.{name}": value for name, value in values.items() if callable(value)}


def names_in_the_reference():
    text = "".join(page.read_text(encoding="utf-8") for page in sorted(REFERENCE.glob("*.rst")))
    found, module = {}, None
    for directive, name in re.findall(r"^\.\. (auto\w+|currentmodule):: ([\w.]+)", text, re.M):
        if directive == "currentmodule":
            module = name
        elif directive == "automodule":
            found |= exported(name)
        else:
            found[f"{module}.{name}"] = getattr(import_module(module), name)
    return found


def public_methods(names):
    """Ours, each under the class that defines it."""
    return {
        f"{method.__module__}.{method.__qualname__}": method
        for kind in filter(inspect.isclass, names.values())
        for name, method in inspect.getmembers(kind, inspect.isroutine)
        if not (name.startswith("_") or isinstance(method, cached_property))
        and (getattr(method, "__module__", None) or "").startswith("pybiooptim")
    }


NAMES = names_in_the_reference()
METHODS = public_methods(NAMES)


def documented(value):
    """Each parameter's type. A result's fields stand under Attributes."""
    doc = NumpyDocString(inspect.getdoc(value) or "")
    entries = doc["Parameters"] + doc["Other Parameters"]
    entries += doc["Attributes"] if is_result(value) else []
    assert doc["Summary"]
    assert [entry.name for entry in entries if not (entry.type and entry.desc)] == []
    return {name.strip(" *\\"): entry.type for entry in entries for name in entry.name.split(",")}


def is_result(value):
    is_record = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
    return is_record and not hasattr(value, "get_params")


def says_default(text, default):
    stated = text.rpartition("default ")[2]
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(stated) == default
    return "default " in text and not isinstance(default, str | int | float | None)


@pytest.mark.parametrize("module", MODULES)
def test_the_reference_has_every_public_name(module):
    public = exported(f"pybiooptim{module}")
    assert [name for name, value in public.items() if value not in NAMES.values()] == []


@pytest.mark.parametrize("name", NAMES | METHODS)
def test_every_parameter_has_its_type_and_default(name):
    value = (NAMES | METHODS)[name]
    types, parameters = documented(value), inspect.signature(value).parameters
    if inspect.isabstract(value):  # users get one from a method, and never call the class
        return
    wanted = {key: own for key, own in parameters.items() if key != "self" and key[0] != "_"}
    assert [key for key in wanted if key not in types] == []
    if is_result(value):
        return
    if not any(own.kind == own.VAR_KEYWORD for own in wanted.values()):
        assert [key for key in types if key not in wanted] == []
    optional = {key: own.default for key, own in wanted.items() if own.default is not own.empty}
    assert [key for key, default in optional.items() if not says_default(types[key], default)] == []


@pytest.mark.parametrize("name", NAMES | METHODS)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = inspect.getdoc((NAMES | METHODS)[name]) or ""
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed, attempted = runner.run(example)
    assert not failed
    assert attempted or name in METHODS
    assert "doctest: +SKIP" not in text
