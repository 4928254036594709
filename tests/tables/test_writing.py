import csv
import io

import pandas as pd
import pytest

from pybiooptim import read_table
from pybiooptim.tables import write_csv


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(1)", " =1", "\t=1", "\r=1", "a;=1"])
def test_no_cell_starts_a_formula(text, separator):
    table = pd.DataFrame({text: [text], "kind": pd.Categorical([text]), "mixed": [text]})
    stream = io.StringIO()
    write_csv(table, stream)
    rows = list(csv.reader(io.StringIO(stream.getvalue()), delimiter=separator))
    assert len(rows) >= 2
    assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row)
    assert table.iloc[0, 0] == table.columns[0] == text


def test_numbers_stay_numbers_and_excel_gets_its_mark(tmp_path):
    table = pd.DataFrame({"出水": [-1 / 3, 2e-9], "状态": ["好", "a,b"], "mixed": [-2, -3]})
    write_csv(table.astype({"mixed": object}), tmp_path / "out.csv")
    stream = io.BytesIO()
    write_csv(table, stream)
    assert stream.getvalue() == (tmp_path / "out.csv").read_bytes()
    assert stream.getvalue().startswith("\ufeff出水,状态,mixed\n-0.33".encode())
    assert read_table(tmp_path / "out.csv").equals(table)
