"""What a cell can be: a number, a date, a time of day, a marker of a missing value, or a word.

The patterns serve both Python's `re`, for single cells, and Arrow's RE2, for whole columns.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# fmt: off
MARKERS = [
    "?", "??", "-", "--", "---", "----", "—", "——", "–", "/", "\\", "*", "**", "***", ".", "...",
    "NA", "N/A", "n/a", "na", "n.a.", "N.A.", "NaN", "nan", "NAN", "NaT", "null", "NULL", "Null",
    "None", "<NA>", "\\N", "Bad", "BAD", "bad", "Bad Input", "No Data", "I/O Timeout", "Comm Fail",
    "Pt Created", "Calc Failed", "Over Range", "Under Range", "Scan Off", "Intf Shut", "Shutdown",
    "#DIV/0!", "#N/A", "#NA", "#NV", "#VALUE!", "#WERT!", "#REF!", "#NUM!", "#NAME?", "#NULL!",
    "inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity", "0000-00-00", "0000-00-00 00:00:00",
]
MONTHS = {
    name: month
    for month, names in enumerate(
        ["jan", "feb", "mar mär mrz", "apr", "may mai", "jun", "jul", "aug", "sep", "oct okt",
         "nov", "dec dez"], start=1)
    for name in names.split()
}
# fmt: on

_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
# One kind of separator throughout: the comma in 2 963,151 can only mark decimals.
_GROUPED = r"[1-9][0-9]{{0,2}}(?:(?:[{group}][0-9]{{3}})+|(?:[ '’][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
_PLAIN = r"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
# An unsigned number, by its decimal mark. 1,234 and 1234 fit both.
MAGNITUDE = {
    mark: f"(?:{_GROUPED}|{_PLAIN})".format(mark=mark, group=group) + _EXPONENT
    for mark, group in (".,", ",.")
}
NUMBER = (
    r"(?P<bound>(?:ND ?)?\(?[<≤]=?|ND ?\(?|[>≥]=?|[EL])? ?(?P<sign>[-+(])? ?"
    rf"(?P<digits>{MAGNITUDE['.']}|{MAGNITUDE[',']})(?P<after>[-)]| ?%)?"
    r" ?(?P<flag>[UJBDEHL]{1,2}|ND|\((?:[UJ]{1,2}|ND)\)|\*+)?"
)
CODE = r"[EL] ?[0-9]+|[0-9]+[BDEHL]+"  # an error E5 or a run 3B, not a qualified result
UNDETECTED = (
    r"(?i:n[./]?d\.?|nil|b[dq]l|blq|bld|< ?(?:m?dl|lo[dqr]|rl|pql)"
    r"|no[nt][- ]?detect(?:ed)?|n\.n\.|未检出)"
)
CLOCK = (
    r"(?P<early>上午|下午)? ?(?P<hour>[0-9]{1,2})[:.时](?P<minute>[0-9]{1,2})分?"
    r"(?:[:.]?(?P<second>[0-9]{2}(?:[.,][0-9]+)?)秒?)? ?(?P<half>[AaPp]\.?[Mm]\.?)?"
)
ELAPSED = r"(?P<hour>[0-9]{1,5}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
_MONTH = rf"(?i:{'|'.join(MONTHS)})[a-z]{{0,6}}"
DATE = (
    r"(?:D-|(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<first>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?P<mark>[-/.年]|\.? )"
    rf"(?P<middle>[0-9]{{1,2}}|{_MONTH})(?:[-/.月]|[.,]? )(?P<last>[0-9]{{4}}|[0-9]{{1,2}})日?"
    rf"(?:(?:[-T_:]|,? *){CLOCK} ?"
    r"(?P<named>Z|UTC|GMT|[A-Z]{1,4}[TZ])? ?(?P<zone>[-+][0-9]{1,2}(?::?[0-9]{2})?)?)?"
)
YEARLESS = rf"(?:[0-9]{{1,2}}月[0-9]{{1,2}}日|[0-9]{{1,2}}[- ]{_MONTH})"

_NUMBER, _DATE, _CLOCK, _YEARLESS = map(re.compile, (NUMBER, DATE, CLOCK, YEARLESS))
_ELAPSED, _CODE, _UNDETECTED = map(re.compile, (ELAPSED, CODE, UNDETECTED))
_DIGITS_TO_ONE = bytes.maketrans(b"23456789", b"1" * 8)
_MARKERS = frozenset(MARKERS)
NUMERALS = b"0123456789+-eE.,"
VALUES = ("number", "date", "clock", "yearless")


def normal(cell: str) -> str:
    """The cell with full-width digits, no-break spaces and typographic minus signs made plain."""
    marked = re.sub("(?=[⁰¹²³⁴-⁹])", "^", cell)  # 10³ is not 103
    return unicodedata.normalize("NFKC", marked).replace("−", "-").replace("–", "-").lstrip("'")


def kind_of(cell: str | None) -> str:
    """One of VALUES, or "empty", "marker" or "word"."""
    if not cell:
        return "empty"
    return "marker" if cell in _MARKERS else _kind_of_shape(cell.encode().translate(_DIGITS_TO_ONE))


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: bytes) -> str:
    cell = normal(shape.decode())
    if _UNDETECTED.fullmatch(cell):
        return "marker"
    if _NUMBER.fullmatch(cell) and not _CODE.fullmatch(cell):
        return "number"
    if date := _DATE.fullmatch(cell):
        is_numeric = date["first"].isdigit() and date["middle"].isdigit()
        has_year = len(date["first"]) == 4 or len(date["last"]) > 1
        return "date" if has_year and not (is_numeric and date["mark"] == " ") else "word"
    # 8.30 is a time only after a date.
    if _ELAPSED.fullmatch(cell) or (_CLOCK.fullmatch(cell) and not re.match(r"\d+\.", cell)):
        return "clock"
    return "yearless" if _YEARLESS.fullmatch(cell) else "word"


def thinned(column: pa.Array, size: int = 200) -> pa.Array:
    """Filled cells from all along the column."""
    filled = column.drop_null() if column.null_count else column
    return (
        filled.take(np.linspace(0, len(filled) - 1, size).astype(int))
        if len(filled) > size
        else filled
    )


def count_shapes(column: pa.Array) -> dict[str, int]:
    """The filled cells, counted with all digits but 0 alike: there are few such shapes."""
    shapes = with_characters(column, characters(column).translate(_DIGITS_TO_ONE))
    texts, counts = shapes.value_counts().flatten()
    return {s: n for s, n in zip(texts.to_pylist(), counts.to_pylist(), strict=True) if s}


def are_plain(column: pa.Array) -> bool:
    """Whether there are cells, and all of them are numbers such as -12.5."""
    shapes = count_shapes(column)
    return bool(shapes) and all(re.fullmatch(r"-?[01]+(\.[01]+)?", shape) for shape in shapes)


def sample(column: pa.Array, size: int = 200) -> list[str]:
    return thinned(column, size).to_pylist()


def mask(flags: pa.Array) -> np.ndarray:
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def matches(column: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(column, f"^(?:{pattern})$"))


def is_among(column: pa.Array, texts: list[str]) -> np.ndarray:
    if not texts:
        return np.zeros(len(column), bool)
    return mask(pc.is_in(column, pa.array(texts, pa.string())))


def blank(column: pa.Array, where: np.ndarray) -> pa.Array:
    """The column with these cells emptied, and their text gone from `characters` too."""
    return column.take(pa.array(np.arange(len(column)), mask=where)) if where.any() else column


def starts(column: pa.Array) -> np.ndarray:
    """Where each cell starts in `characters`, and where the last one ends."""
    offsets = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)
    return offsets - offsets[0] if offsets[0] else offsets


def with_characters(column: pa.Array, text: bytes) -> pa.Array:
    """The column with its `characters` swapped for as many others."""
    valid = np.packbits(mask(column.is_valid()), bitorder="little")
    buffers = [pa.py_buffer(part) for part in (valid, starts(column), text)]
    return pa.Array.from_buffers(pa.string(), len(column), buffers)


def holds_other(column: pa.Array, usual: bytes) -> np.ndarray:
    """Which cells hold a character that is not among the usual ones."""
    text, found = buffer(column), np.zeros(len(column), bool)
    for start in range(0, len(text), 1 << 20):  # in pieces that stay in the cache
        if (piece := bytes(text[start : start + (1 << 20)])).translate(None, usual):
            is_other = bytes(byte not in usual for byte in range(256))
            places = start + np.flatnonzero(np.frombuffer(piece.translate(is_other), bool))
            found[np.searchsorted(starts(column), places.astype(np.int32), side="right") - 1] = True
    return found


def buffer(column: pa.Array) -> pa.Buffer | bytes:
    _, offsets, data = column.buffers()
    if len(column) == 0 or data is None:
        return b""
    ends = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    return data[ends[0] : ends[-1]]


def characters(column: pa.Array) -> bytes:
    """All of a column's text at once: a search in it is far cheaper than one in each cell."""
    return bytes(buffer(column))


def normal_column(column: pa.Array) -> pa.Array:
    """`normal` of every cell."""
    text = characters(column)
    if (text.isascii() and b"'" not in text) or (
        unicodedata.is_normalized("NFKC", decoded := text.decode())
        and not re.search("['−–]", decoded)
    ):
        return column
    return _changed(column, normal)


def composed(column: pa.Array) -> pa.Array:
    """Accents joined to their letters, so that a label typed on any system is the same label."""
    if unicodedata.is_normalized("NFC", characters(column).decode()):
        return column
    return _changed(column, partial(unicodedata.normalize, "NFC"))


def _changed(column: pa.Array, change: Callable[[str], str]) -> pa.Array:
    coded = column.dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
