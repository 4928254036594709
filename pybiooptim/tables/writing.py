"""Results as CSV that a spreadsheet opens safely."""

import os
import re
from typing import IO, Any

from pybiooptim._series import as_frame

# A spreadsheet set to semicolons or tabs also starts a cell after those, and after a line end.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=[;\t\n]))(?=[\s"]{0,64}[-=+@＝＋－＠])')


def write_csv(table: Any, target: str | os.PathLike[str] | IO[Any]) -> None:
    """Write a table as a CSV file that a spreadsheet opens safely.

    Text that a spreadsheet would run as a formula gets an apostrophe before it, in the header too.

    Parameters
    ----------
    table : DataFrame
        The table, which is written without its index. A Polars frame or an Arrow table will do.
    target : str, path or open stream
        A path or a binary stream gets UTF-8 with the byte-order mark that Excel needs to show
        accents and Chinese. A text stream keeps its own encoding and gets no mark.

    Examples
    --------
    >>> import sys
    >>> import pandas as pd
    >>> import pybiooptim as pbo
    >>> pbo.tables.write_csv(pd.DataFrame({"cod": [-1.5], "remark": ["=A1"]}), sys.stdout)
    cod,remark
    -1.5,'=A1
    """
    table = as_frame(table)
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
