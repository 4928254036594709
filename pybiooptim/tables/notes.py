"""What the reader did to a file, and why it refuses one: as data, and in words."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pybiooptim._options import option


class Advice(NamedTuple):
    """An option that settles a doubt. The value is `...` where only the caller can know it."""

    option: str
    value: Any = ...
    purpose: str = ""


class Note(str):
    """A sentence, with the `kind`, `places` and `advice` that it was made from.

    `prefix` goes before each option's name, as the command line has it in --lab-header.
    """

    kind: str
    text: str
    advice: tuple[Advice, ...]
    places: tuple[str, ...]

    def __new__(
        cls, kind: str, text: str, *advice: Advice, places: Iterable[str] = (), prefix: str = ""
    ) -> "Note":
        names = (a.option if a.option == "batch" else prefix + a.option for a in advice)
        pairs = zip(names, advice, strict=True)
        choices = (f"{option(name, a.value)} {a.purpose}".strip() for name, a in pairs)
        note = super().__new__(cls, f"{text} Give {', or '.join(choices)}." if advice else text)
        note.kind, note.text, note.advice, note.places = kind, text, advice, tuple(places)
        return note

    def changed(
        self, text: str | None = None, places: Iterable[str] = (), prefix: str = ""
    ) -> "Note":
        places = dict.fromkeys([*self.places, *places])
        return Note(self.kind, text or self.text, *self.advice, places=places, prefix=prefix)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.kind, str(self)

    def __deepcopy__(self, memo: Any) -> "Note":
        return self  # pandas copies a table's notes at every step


class Refusal(ValueError):
    """A file that cannot be read without a correction, or without one of `note.advice`."""

    @property
    def note(self) -> Note:
        return self.args[0]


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


def listed(items: Iterable[Any], most: int = 6) -> str:
    shown = [repr(item) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def counted(number: Any, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
