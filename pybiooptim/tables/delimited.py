"""Delimited text. The separator is chosen on a sample; Arrow then splits the file in one call."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from pybiooptim.tables import cells
from pybiooptim.tables.grid import Grid, columns_of
from pybiooptim.tables.notes import Advice, Note, refusal
from pybiooptim.tables.options import ReadOptions

_UNICODE = ["utf-8", "utf-8-sig", "utf-16"]
_ALIGNED = "  "  # columns set apart by several spaces, so that a cell may hold single ones
_SEPARATORS = ["\t", ";", "|", ",", " ", _ALIGNED]
_SAMPLE_BYTES = 256 * 1024
_SAMPLE_ROWS = 100
_COMMENTS = re.compile(rb"(?:#(?![,;\t\d]).*\n)*")
_ENCODING = Advice("encoding", ..., "if it is another, such as cp1251")


def read_delimited(data: bytes, options: ReadOptions) -> Grid:
    """The file's cells, in chunks and not yet trimmed."""
    data, encoding = _as_utf8(data, options)
    comments = _COMMENTS.match(data)[0]  # type: ignore[index]
    head = (data[len(comments) : len(comments) + _SAMPLE_BYTES] or data).decode(errors="ignore")
    if (lines := comments.splitlines(keepends=True)[:-2]) and options.header is None:
        data = b"\n" * len(lines) + data[sum(map(len, lines)) :]  # the last two may hold the names
    declared = re.match(r'"?sep=([^"\r\n])"?\s', head)
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(options.separator, options.separator)
    separator = separator or (declared[1] if declared else _choose_separator(head))
    try:
        # Arrow takes neither a run of spaces as one separator nor a quote after a space.
        if separator[0] == " " or f'{separator} "' in head:
            rows = list(_split(data.decode(), separator))
            _check_quotes([row[-1] for row in rows[-1:] if row], len(rows))
            columns = [pa.chunked_array([column]) for column in columns_of(rows)]
            fields = np.array([len(row) for row in rows])
        else:
            widths = Counter(len(row) for row in _sample(head, separator) if row)
            columns, fields = _parse(
                data, separator, max(widths, key=widths.__getitem__, default=1)
            )
    except (csv.Error, pa.ArrowInvalid) as error:
        raise refusal("quote", f"It cannot be split; is a quote left open? ({error})") from None
    how = {"separator": separator, "encoding": options.encoding or options.like.get("encoding")}
    grid = Grid(columns, np.arange(1, len(fields) + 1), how, fields=fields)
    if not (data.isascii() or options.encoding or encoding.lower().startswith("utf")):
        grid.notes.append(Note("encoding", f"Read the text as {encoding}.", _ENCODING))
    if lines and options.header is None:
        grid.notes.append(Note("comments", f"Skipped the comments down to line {len(lines)}."))
    return grid.keep(slice(1, None)) if declared else grid


def _as_utf8(data: bytes, options: ReadOptions) -> tuple[bytes, str]:
    legacy = [options.like["encoding"]] if options.like.get("encoding") else ["gb18030", "cp1252"]
    # Only text outside ASCII tells encodings apart, and it may come late in a long file.
    is_ascii = data.isascii()
    start = 0 if is_ascii else int(np.argmax(np.frombuffer(data, np.int8) < 0))
    telling = data[data.rfind(b"\n", 0, start) + 1 : start + 20_000]
    encoding = options.encoding or (
        chardet.detect(telling, include_encodings=[*_UNICODE, *legacy])["encoding"] or "utf-8"
    )
    if encoding == "utf-8" and is_ascii:
        return data, encoding
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), encoding
    except (UnicodeError, LookupError) as error:
        text = f"It is not a workbook, a Parquet file or text in {encoding} ({error})."
        raise refusal("encoding", text, _ENCODING) from None


def _split(text: str, separator: str) -> Iterator[list[str]]:
    lines: Any = io.StringIO(text, newline=None)
    if separator == _ALIGNED:
        lines, separator = (re.sub(r"\s{2,}", "\t", line.strip()) for line in lines), "\t"
    elif separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _sample(head: str, separator: str) -> list[list[str]]:
    try:
        return list(islice(_split(head, separator), _SAMPLE_ROWS))
    except csv.Error:  # under the wrong separator, quotes pair up wrongly
        return []


def _choose_separator(head: str) -> str:
    """The separator that leaves the most text in cells that are whole numbers and dates.

    csv.Sniffer counts characters per line instead, which titles and decimal commas defeat.
    """

    def score(separator: str) -> tuple[int, int]:
        rows = [row for row in _sample(head, separator) if any(row)]
        split = [row for row in rows if len(row) > 1]
        agreeing = max(Counter(map(len, split)).values(), default=0)
        if 2 * len(split) < len(rows) and agreeing < 2:
            return 0, 0
        stripped = (cell.strip() for row in split for cell in row[:50])
        return sum(len(c) for c in stripped if cells.kind_of(c) in cells.VALUES), agreeing

    scores = {separator: score(separator) for separator in _SEPARATORS if separator[0] in head}
    best = max(scores, key=scores.__getitem__, default=",")
    marked = [s for s in scores if s[0] != " " and scores[s][1] >= max(1, scores[best][1])]
    if best[0] == " " and marked:  # spaces and digits in a column of remarks
        best = max(marked, key=scores.__getitem__)
    lines = [line.strip() for line in head.splitlines()[:_SAMPLE_ROWS] if line.strip(",; \t")]
    # One column: the separator is only ever seen inside a number or a date.
    words = [line for line in lines if cells.kind_of(line) == "word"]
    is_single = bool(words) and (
        scores.get(best) == (0, 0) or not any(best[0] in line for line in words)
    )
    return "\t" if is_single else best


def _parse(data: bytes, separator: str, width: int) -> tuple[list[pa.Array], np.ndarray]:
    """Columns of text, and each row's count of fields."""
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data if data.endswith((b"\n", b"\r")) else data + b"\n"),
        # Rows are numbered only on one thread.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    fields = np.full(len(table) + len(uneven), width, np.int32)
    if uneven:
        rows = [next(_split(text + "\n", separator)) for text in uneven.values()]
        fields[list(uneven)] = [len(row) for row in rows]
        others = pa.table({str(place): column for place, column in enumerate(columns_of(rows))})
        lines = np.append(np.delete(np.arange(len(fields)), list(uneven)), list(uneven))
        table = pa.concat_tables([table, others], promote_options="default")
        table = table.take(np.argsort(lines, kind="stable"))
    _check_quotes(table.column(int(fields[-1]) - 1)[-1:].to_pylist(), len(fields))
    return table.columns, fields


def _check_quotes(last_cell: list[Any], line: int) -> None:
    """A quote left open takes in the rest of the file as the last cell, line ends and all."""
    if any(cell and cell.endswith(("\n", "\r")) for cell in last_cell):
        raise refusal("quote", f"A quote opened on line {line} is never closed.")
