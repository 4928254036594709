"""Plants' own files in, clean tables out. docs/reading-files.md states the rules."""

from pybiooptim.tables.merging import lab_columns, merge_lab
from pybiooptim.tables.reader import read_table
from pybiooptim.tables.writing import write_csv

__all__ = ["lab_columns", "merge_lab", "read_table", "write_csv"]
