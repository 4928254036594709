"""Imports point down only. docs/contributing.md describes the layers."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pybiooptim"
LAYERS = [
    {"__init__", "__version__", "_core", "_types", "_blas", "_derived", "_options", "_parameters"},
    {"_columns", "_configurable", "_progress", "_series", "_splits", "measures"},
    {"kernels"},
    {"optimizers"},
    {"regressors"},
    {"analysis", "comparison", "datasets", "export", "plots", "sensor", "storage", "tables"},
    {"decisions"},
    {"__main__", "claims", "cli", "report", "service"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *parts = (prefix + alias.name).split(".")
                if package == "pybiooptim":
                    yield from parts[:1]


@pytest.mark.parametrize(
    "name", sorted({p.relative_to(PACKAGE).parts[0] for p in PACKAGE.rglob("*.py")})
)
def test_nothing_imports_from_above(name):
    place = PACKAGE / name
    for path in place.rglob("*.py") if place.is_dir() else [place]:
        assert not [part for part in imported_parts(path) if LEVEL[part] > LEVEL[place.stem]], path
