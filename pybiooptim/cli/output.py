"""Results, on standard output or in files."""

import json
import math
import os
import sys
from collections.abc import Iterable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

# Matplotlib's own font has no Chinese. These come with Windows, macOS or Linux.
_CHINESE_FONTS = {
    "Microsoft YaHei",
    "Hiragino Sans GB",
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Zen Hei",
}


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Before any work, refuse an output that cannot be written or would replace another file."""
    from pybiooptim.storage.atomic import check_writable

    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in filter(None, outputs):
        if _identity(path) in taken:
            raise ValueError(f"{path} would replace {taken[_identity(path)]}. Name another file.")
        taken[_identity(path)] = f"the other output, {path}"
        check_writable(path)


def _identity(path: Path) -> Any:
    """Equal for two names of one file, through links or differences in case."""
    real = os.path.realpath(path.expanduser())
    if not os.path.isfile(real):
        return real
    status = os.stat(real)
    return (status.st_dev, status.st_ino) if status.st_ino else real


def check_figure(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"The figure {path} must end in .png, .svg or .pdf.")


def write_figure(figure: Any, path: Path) -> None:
    from matplotlib.font_manager import get_font_names
    from matplotlib.text import Text

    from pybiooptim.storage.atomic import replacing

    fallbacks = sorted(_CHINESE_FONTS.intersection(get_font_names()))[:1]
    for text in figure.findobj(Text):
        text.set_fontfamily([*text.get_fontfamily(), *fallbacks])
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=120)


def write_table(table: Any, out: Path | None, as_json: bool = False, **more: Any) -> None:
    """CSV in `out` or on standard output. As JSON, the rows go under "rows", beside `more`."""
    from pybiooptim.storage.atomic import replacing
    from pybiooptim.tables import write_csv

    if out:
        with replacing(out) as stream:
            write_csv(table, stream)
    if as_json:
        print_json({"rows": table, **more})
    elif not out:
        write_csv(table, sys.stdout)


def print_json(result: Any) -> None:
    print(json.dumps(_plain(result), ensure_ascii=False, allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no NaN, infinity or dates. The first two become null, and dates ISO 8601 text."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if is_dataclass(value):
        return _plain(vars(value))
    if isinstance(value, dict):
        items = {str(key): _plain(item) for key, item in value.items()}
        # Several targets' health has a verdict of its own.
        verdict = {name: getattr(value, name) for name in ("ok", "reasons") if hasattr(value, name)}
        return verdict | {"targets": items} if verdict else items
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "columns"):
        return _plain(value.astype(object).where(value.notna(), None).to_dict("records"))
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def as_text(table: Any) -> str:
    """A small table for people to read, aligned also where names are Chinese."""
    import pandas as pd
    from rich.cells import cell_len

    def cell(value: Any) -> str:
        if pd.isna(value):
            return "-"
        return f"{value:.5g}" if isinstance(value, float) else str(value)

    rows = [list(map(cell, row)) for row in (table.columns, *table.astype(object).to_numpy())]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        " ".join(
            " " * (width - cell_len(text)) + text for text, width in zip(row, widths, strict=True)
        )
        for row in rows
    )
