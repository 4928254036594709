"""Tables with one row per tag or analyte."""

import re
from typing import Any

import pandas as pd

from pybiooptim._columns import plain_name

_TAG = re.compile(r"tag|analy[ts][ei]|param|determinand|characteristic|variable|signal|项目|位号")
_VALUE = re.compile(r"value|result|wert|reading|值|结果")


def find_long(table: pd.DataFrame, keys: pd.DataFrame) -> tuple[Any, Any] | None:
    """The columns of names and of values, if rows with the same `keys` hold different things."""
    shared = keys[keys.duplicated(keep=False)]
    moments = shared.groupby(list(shared), dropna=False).ngroup()
    numbers = [name for name in table if table[name].dtype.kind in "iuf"]
    values = [name for name in numbers if _VALUE.search(plain_name(name))]
    texts = [name for name in table if table[name].dtype.kind == "O"] if numbers else []
    for name in sorted(texts, key=lambda name: not _TAG.search(plain_name(name))):
        labels = table[name][shared.index]
        told_apart = int((labels.groupby(moments).nunique() > 1).sum())
        if _TAG.search(plain_name(name)):
            is_long = told_apart or (values and table[name].nunique() > 1)
        else:  # A sample's number never comes back, and a second analyst is the exception.
            is_long = told_apart >= max(2, moments.nunique() / 2) and (
                2 * labels.nunique() <= labels.count()
            )
        if is_long:
            return name, (values or numbers)[0]
    return None
