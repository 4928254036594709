from pathlib import Path

import openpyxl
import pytest

from pybiooptim import read_table


@pytest.fixture
def save(tmp_path):
    """Write text to a file and return its path."""

    def write(text, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def read(save):
    """Read text as a file."""
    return lambda text, /, **options: read_table(save(text), **options)


@pytest.fixture
def notes():
    return lambda table: "\n".join(table.attrs["notes"])


@pytest.fixture
def cases():
    return Path(__file__).parent / "cases"


@pytest.fixture
def workbook(tmp_path):
    """Write sheets of rows to a workbook, after any `change` to the last sheet."""

    def write(change=lambda sheet: None, **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(sheet)
        book.save(tmp_path / "lab.xlsx")
        return tmp_path / "lab.xlsx"

    return write
