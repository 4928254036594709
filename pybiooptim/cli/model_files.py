"""The commands that describe and convert model files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pybiooptim as pbo
from pybiooptim.cli import options, output
from pybiooptim.cli.sensors import is_sensor


def export(
    model: options.ModelFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default the model's name, ending in .onnx.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a model without a time column as float64 ONNX.

    \b
    Example:
      pybiooptim export jar.pbo --out jar.onnx
    """
    loaded = pbo.load(model)
    out = out or model.with_suffix(".onnx")
    output.check_outputs([out], [model])
    pbo.export_onnx(loaded, out)
    inputs = loaded.layout_.names if is_sensor(loaded) else _inputs(loaded)
    _show({"file": str(out), "inputs": inputs}, as_json)


def info(
    model: Annotated[Path | None, Argument(metavar="MODEL", help="A model file.")] = None,
    as_json: options.Json = False,
) -> None:
    """Describe a model file or, without one, this installation.

    \b
    Example:
      pybiooptim info cod.pbo
    """
    if model is None:
        backend = vars(pbo.backend()).copy()
        named = {"version": pbo.__version__, "backend": backend.pop("name")}
        _show({**named, **backend, "presets": list(pbo.PRESETS)}, as_json)
        return
    loaded = pbo.load(model)
    facts = {"kind": type(loaded).__name__, "inputs": _inputs(loaded)}
    if not is_sensor(loaded):
        _show(facts | loaded.get_params(deep=False), as_json)
        return
    from pybiooptim.storage import version_name

    first, *others = loaded.sensors_
    facts |= {"target": [first, *others] if others else first, "version": version_name(loaded)}
    facts |= {name: getattr(loaded.layout_, name) for name in ("time", "batch")}
    settings = ("lab_delay", "lab_covers", "lab_starts", "lab_weight", "limit", "model", "coverage")
    facts |= {name: getattr(loaded, name) for name in settings}
    last, health = loaded.last_update_, loaded.health()
    if as_json:
        more = {"scores": loaded.scores_, "notes": loaded.notes_, "health": health}
        output.print_json(facts | more | {"last_update": last})
        return
    _show(facts | {"last_update": last}, as_json=False)
    print("", health, "", loaded.summary(), *(f"Note: {note}" for note in loaded.notes_), sep="\n")


def _inputs(model: Any) -> list[Any] | None:
    if is_sensor(model):
        return model.layout_.inputs
    return list(getattr(model, "feature_names_in_", ())) or None


def _show(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json(facts)
        return
    for name, value in facts.items():
        if value is not None:
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            print(f"{name.replace('_', ' ')}: {text}")
