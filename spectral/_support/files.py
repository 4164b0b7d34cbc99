"""Users' files. A failure to write one never damages what was there."""

import io
import json
import mmap
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spectral._support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("png", "pdf", "svg")
_MARKS = {"figure": "conic-heads figure", "unmarked figure": "Matplotlib", "page": "Made by conic-heads"}


def user_path(name: str | os.PathLike[str]) -> Path:
    """Return a path with a leading ~ expanded, where that names a user."""
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"a path is needed here, not a {type(name).__name__}")
    return Path(os.path.expanduser(name))


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` by `data` in one step, once all of it is on the disk."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
            path.write_bytes(data)
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name[:100]}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}") from None


def read_json(path: Path, parse_float: Callable[[str], Any] = float) -> Any:
    """Return the document, or an `InputError` with the cause alone: the caller says what the file was meant to be."""
    try:
        return json.loads(path.read_bytes(), parse_float=parse_float, object_pairs_hook=_unique_keys)
    except OSError as error:
        raise InputError(error.strerror) from None
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({error})") from None


def json_bytes(document: Any) -> bytes:
    return f"{json.dumps(document, indent=1, allow_nan=False)}\n".encode()


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {str(path)!r}: {error.strerror}") from None


def holds_ours(path: Path, kind: str) -> bool:
    """Return whether a file is our output of this kind. A JSON document must open with its format, not just hold it."""
    mark = _MARKS.get(kind, rf'\A\s*\{{\s*"format":\s*"conic-heads {kind}"')
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return bool(re.search(mark.encode(), content))
    except (OSError, ValueError):  # It is missing, unreadable or empty.
        return False


def require_replaceable(path: Path, kind: str) -> None:
    """Refuse to write over anything but an earlier output of the same kind. That spares every input too."""
    if os.path.isfile(path) and os.path.getsize(path) and not holds_ours(path, kind):
        raise InputError(
            f"{str(path)!r} exists, and is not an earlier output of this kind, so it is left as it is; "
            "choose another name, or delete it"
        )


def output_path(text: str, kind: str) -> Path:
    """Return a path that a stored document or a "figure" can be written to, checked before the work starts."""
    path = user_path(text)
    if os.path.isdir(path):
        raise InputError(f"cannot write {text!r}: it is a folder, not a file name")
    if not os.path.isdir(path.parent):
        raise InputError(f"cannot write {text!r}: there is no folder {str(path.parent)!r}")
    require_replaceable(path, kind)
    return path


def figure_path(text: str) -> Path:
    """Return an `output_path` whose ending names a figure format."""
    path = output_path(text, "figure")
    if path.suffix[1:].lower() not in FIGURE_FORMATS:
        raise InputError(f"cannot draw {text!r}: the name must end in .{', .'.join(FIGURE_FORMATS)}")
    return path


def save_figure(figure: "Figure", path: Path) -> None:
    from matplotlib import rc_context

    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # Many publishers refuse the default, Type 3.
        figure.savefig(buffer, format=path.suffix[1:].lower(), dpi=150, metadata={"Creator": "conic-heads figure"})
    write_atomically(path, buffer.getvalue())


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key could show a person one value and the program another."""
    document = dict(pairs)
    if len(document) < len(pairs):
        raise ValueError("a key appears twice")
    return document
