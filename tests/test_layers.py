"""Imports point down only, so there is no cycle. docs/contributing.md describes the layers."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pybiooptim"
# From the bottom up. A part imports only those before it; a longer name is a part of its own.
ORDER = """
    __init__ __version__ _core _types _options _parameters _blas _derived _configurable
    _columns _progress _series _splits measures
    kernels optimizers regressors
    datasets analysis plots tables comparison
    storage.atomic storage.container storage.schema storage.values storage.saving
    sensor storage export
    decisions
    claims report service cli __main__
""".split()  # noqa: SIM905


def part_of(module):
    owners = [part for part in ORDER if f"{module}.".startswith(f"{part}.")]
    assert owners, f"{module} is in no layer"
    return max(owners, key=len)


def imported_modules(source):
    """Also those that a function imports, and those named to `import_module`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import would go unchecked"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield str(getattr(node.args[0], "value", ""))


def imports_from_above(module, source):
    ours = [name for name in imported_modules(source) if name.startswith("pybiooptim.")]
    parts = {part_of(name.removeprefix("pybiooptim.")) for name in ours}
    return sorted(part for part in parts if ORDER.index(part) > ORDER.index(part_of(module)))


def test_nothing_imports_from_above():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        found[module] = imports_from_above(module, path.read_text(encoding="utf-8"))
    assert {module: parts for module, parts in found.items() if parts} == {}


@pytest.mark.parametrize(
    ("module", "source", "above"),
    [
        ("sensor.soft_sensor", "from pybiooptim.storage import save", "storage"),
        ("sensor.soft_sensor", "def save(): import_module('pybiooptim.storage')", "storage"),
        ("storage.saving", "def save(): import pybiooptim.sensor.fitting", "sensor"),
    ],
)
def test_a_cycle_between_the_sensor_and_storage_is_caught(module, source, above):
    assert imports_from_above(module, source) == [above]


def test_no_two_classes_share_a_name():
    names = [
        node.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    ]
    assert sorted({name for name in names if names.count(name) > 1}) == []
