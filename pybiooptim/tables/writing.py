"""Results as CSV that a spreadsheet opens safely."""

import os
import re
from typing import IO, Any

import pandas as pd

# A spreadsheet set to semicolons or tabs also starts a cell after those, and after a line end.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=[;\t\n]))(?=[\s"]{0,64}[-=+@＝＋－＠])')


def write_csv(table: pd.DataFrame, target: str | os.PathLike[str] | IO[Any]) -> None:
    """Write `table`, without its index, to a path or an open stream.

    Text that a spreadsheet would run as a formula gets an apostrophe before it, in the header too.
    A path or a binary stream gets UTF-8 with the byte-order mark that Excel needs to show Chinese.
    A text stream keeps its own encoding and gets no mark.
    """
    safe = table.copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufcmM":
            safe.isetitem(place, table.iloc[:, place].astype(object).map(_as_text))
    safe.columns = [_as_text(name) for name in table.columns]
    safe.to_csv(target, index=False, encoding="utf-8-sig", lineterminator="\n")


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return _BEFORE_FORMULA.sub("'", cell.replace("\r\n", "\n").replace("\r", "\n"))
