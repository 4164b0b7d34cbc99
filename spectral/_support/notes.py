"""Remarks that go with a result, such as what was assumed in reading the input."""

import string
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, Self

from spectral._support.wording import counted, listing

Severity = Literal["info", "warning"]


class Note(str):
    """A remark on a result. Programs read its kind and its values. To people it is the sentence that those fill.

    >>> note = warning("rounded", "{entries:#number} had {digits} digits.", entries=9, digits=3)
    >>> note.kind, note.values["digits"], note.labelled
    ('rounded', 3, 'Warning: 9 numbers had 3 digits.')
    """

    kind: str = ""
    """A name for what it remarks on, which stays the same when the wording changes."""
    values: Mapping[str, Any] = MappingProxyType({})
    """The figures and names that it states."""
    severity: Severity
    """"warning" if the result may not be the one that was meant, and otherwise "info"."""

    def __new__(cls, text: str, severity: Severity | None = None) -> Self:
        note = super().__new__(cls, text)
        note.severity = severity or (text.severity if isinstance(text, Note) else "info")
        return note

    @property
    def labelled(self) -> str:
        """The text as a command prints it, after "Warning:" or "Note:"."""
        return f"{'Warning' if self.severity == 'warning' else 'Note'}: {self}"


class _Wording(string.Formatter):
    """As `str.format`. Also, {n:#head} gives "1 head" or "2 heads", and {names:list} the first few of a list."""

    def format_field(self, value: Any, specification: str) -> str:
        if specification.startswith("#"):
            return counted(value, *specification[1:].split("/"))
        if specification == "list":
            return listing([str(item) for item in value])
        return format(value, specification)


def info(kind: str, wording: str, /, **values: Any) -> Note:
    """Return a note. Its wording is a format string, so whatever a user wrote belongs among the values."""
    return _note(kind, "info", _Wording().format(wording, **values), values)


def warning(kind: str, wording: str, /, **values: Any) -> Note:
    """Return a note, as `info` does, that the result may not be the one that was meant."""
    return _note(kind, "warning", _Wording().format(wording, **values), values)


def note_about(subject: str, note: Note) -> Note:
    """Return the note with its subject in front, such as the name of a factor."""
    return _note(note.kind, note.severity, f"{subject}: {note}", {**note.values, "subject": subject})


def _note(kind: str, severity: Severity, text: str, values: Mapping[str, Any]) -> Note:
    note = Note(text, severity)
    note.kind, note.values = kind, values
    return note


def distinct_notes(texts: Iterable[str]) -> tuple[Note, ...]:
    """Return each text once, as a note. A plain string has the severity "info"."""
    return tuple(dict.fromkeys(text if isinstance(text, Note) else Note(text) for text in texts))


def warnings_among(notes: Iterable[Note]) -> list[Note]:
    """Return the notes whose severity is "warning"."""
    return [note for note in notes if note.severity == "warning"]
