"""Read plant exports and lab sheets as people save them, join them by time, and write results."""

from pybiooptim.tables.merging import lab_columns, merge_lab
from pybiooptim.tables.notes import Advice, Note, Refusal
from pybiooptim.tables.qualifiers import detection_limits
from pybiooptim.tables.reader import read_table
from pybiooptim.tables.writing import write_csv

__all__ = [
    "Advice",
    "Note",
    "Refusal",
    "detection_limits",
    "lab_columns",
    "merge_lab",
    "read_table",
    "write_csv",
]
