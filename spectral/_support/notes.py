"""Remarks that go with a result, such as what was assumed in reading the input."""

from collections.abc import Iterable
from typing import Literal, Self

Severity = Literal["info", "warning"]


class Note(str):
    """A sentence or two about a result. It is a string, and also says how much it matters.

    >>> note = Note("The floats were rounded.", "warning")
    >>> note.severity, note.labelled
    ('warning', 'Warning: The floats were rounded.')
    """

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


class InexactNote(Note):
    """A warning that a process's numbers are only estimates."""

    reason: str
    """Why they are, as a clause such as "the floats were rounded"."""

    def __new__(cls, text: str, *, reason: str = "") -> Self:
        note = super().__new__(cls, text, "warning")
        note.reason = reason
        return note


def note_about(subject: str, note: Note) -> Note:
    """Return the note with its subject in front, such as the name of a factor."""
    return Note(f"{subject}: {note}", note.severity)


def distinct_notes(texts: Iterable[str]) -> tuple[Note, ...]:
    """Return each text once, as a note. A plain string has the severity "info"."""
    return tuple(dict.fromkeys(text if isinstance(text, Note) else Note(text) for text in texts))


def inexact_reason(notes: Iterable[Note]) -> str | None:
    """Return the reason of the first `InexactNote`, if there is one."""
    return next((note.reason for note in notes if isinstance(note, InexactNote)), None)


def warnings_among(notes: Iterable[Note]) -> list[Note]:
    """Return the notes whose severity is "warning"."""
    return [note for note in notes if note.severity == "warning"]
