"""What the reader did to a file, and why it refuses one: as data, and in words."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pybiooptim._options import listed, option


class Advice(NamedTuple):
    """An option of `read_table` or `merge_lab` that would settle a doubt about a file.

    Attributes
    ----------
    option : str
        The keyword's name, such as ``"dayfirst"``.
    value : object, default ...
        The value to give it. It is ``...`` where only you can know it.
    purpose : str, default ""
        When this is the right choice, in words.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> advice = pbo.tables.Advice("dayfirst", True, "for 2024-04-03")
    >>> {advice.option: advice.value}
    {'dayfirst': True}
    """

    option: str
    value: Any = ...
    purpose: str = ""


class Note(str):
    r"""A sentence on what was done to a file, or on why it was refused.

    It is a string. For programs, it also keeps `kind`, `text`, `advice` and `places` as attributes.

    Parameters
    ----------
    kind : str
        A short label that notes of one sort share, such as ``"date order"``.
    text : str
        The sentence, without the advice.
    *advice : Advice
        The options that would settle the matter. They are worded after the text.
    places : iterable of str, default ()
        The columns or files concerned.
    prefix : str, default ""
        What goes before each option's name, as ``lab`` does in the flag ``--lab-header``.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pybiooptim as pbo
    >>> _ = Path("lab.csv").write_text("day,nitrate\n1,0.31\n2,<0.05\n")
    >>> note = pbo.read_table("lab.csv").attrs["notes"][0]
    >>> note.kind, note.places
    ('below limit', ('nitrate',))
    """

    kind: str
    text: str
    advice: tuple[Advice, ...]
    places: tuple[str, ...]

    def __new__(
        cls, kind: str, text: str, *advice: Advice, places: Iterable[str] = (), prefix: str = ""
    ) -> Note:
        names = (a.option if a.option == "batch" else prefix + a.option for a in advice)
        pairs = zip(names, advice, strict=True)
        choices = (f"{option(name, a.value)} {a.purpose}".strip() for name, a in pairs)
        note = super().__new__(cls, f"{text} Give {', or '.join(choices)}." if advice else text)
        note.kind, note.text, note.advice, note.places = kind, text, advice, tuple(places)
        return note

    def changed(
        self, text: str | None = None, places: Iterable[str] = (), prefix: str = ""
    ) -> Note:
        """Make a copy with other words or further places.

        Parameters
        ----------
        text : str, default None
            The new sentence. None keeps this one.
        places : iterable of str, default ()
            Columns or files to add.
        prefix : str, default ""
            What goes before each option's name.

        Returns
        -------
        Note
            A note of the same kind, with the same advice.
        """
        places = dict.fromkeys([*self.places, *places])
        return Note(self.kind, text or self.text, *self.advice, places=places, prefix=prefix)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.kind, str(self)

    def __deepcopy__(self, memo: Any) -> Note:
        return self  # pandas copies a table's notes at every step


class Refusal(ValueError):
    r"""The error for a file that cannot be read without a correction or a further option.

    Parameters
    ----------
    note : Note
        The message, which is kept as the attribute `note`. Its `advice` lists the options to try.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pybiooptim as pbo
    >>> _ = Path("lab.csv").write_text("sampled,cod\n03/04/2024,42\n")
    >>> try:
    ...     pbo.read_table("lab.csv")
    ... except pbo.tables.Refusal as refusal:
    ...     print(refusal.note.kind, refusal.note.advice[0])
    date order Advice(option='dayfirst', value=True, purpose='for 2024-04-03')
    """

    def __init__(self, note: Note) -> None:
        super().__init__(note)
        self.note = note


def refusal(kind: str, text: str, *advice: Advice, places: Iterable[str] = ()) -> Refusal:
    return Refusal(Note(kind, text, *advice, places=places))


def one_per_kind(notes: Iterable[Note]) -> list[Note]:
    """The first note of each kind, followed by the places of the others."""
    kinds: dict[str, list[Note]] = {}
    for note in dict.fromkeys(notes):
        kinds.setdefault(note.kind, []).append(note)
    merged = []
    for first, *others in kinds.values():
        places = dict.fromkeys(place for note in others for place in note.places)
        more = f" Likewise {counted(len(others), 'more time')}, in {listed(places, 4)}."
        merged.append(first.changed(first.text + more, places) if places else first)
    return merged


def counted(number: Any, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
