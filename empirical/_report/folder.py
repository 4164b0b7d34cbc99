"""A report's folder: the page, its figures, its tables and its numbers."""

import json
import os
from pathlib import Path
from typing import Any

from empirical._configuration.cores import available_cores, using_cores
from empirical._report.rendering import render_all
from spectral import InputError, Table
from spectral._support import (
    Document,
    Picture,
    holds_ours,
    leaves,
    make_folder,
    page_html,
    require_replaceable,
    stamp,
    write_atomically,
)


def require_report_folder(folder: Path, kind: str = "measurements") -> None:
    """Refuse a folder in which a report, with numbers of this kind, would replace anything but an earlier one."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise InputError(f"{str(folder)!r} is a file, and a report needs a folder")
    require_replaceable(folder / f"{kind}.json", kind)
    require_replaceable(folder / "report.html", "page")
    owners = ("measurements", "run") if kind == "measurements" else (kind,)
    if any(holds_ours(folder / f"{owner}.json", owner) for owner in owners):
        return
    for name in ("report.html", "figures", "tables"):
        if os.path.lexists(folder / name):
            raise InputError(
                f"{str(folder / name)!r} is not part of an earlier report of this kind, so it is left as it is; "
                "choose another folder"
            )


def write_document(document: Document, numbers: dict[str, Any], folder: Path, kind: str = "measurements") -> Path:
    """Write `report.html`, `KIND.json`, `figures/` and `tables/` into a folder, and return the page's path."""
    require_report_folder(folder, kind)
    make_folder(folder)
    # The numbers come first, since they mark the rest as ours.
    write_atomically(folder / f"{kind}.json", f"{json.dumps(stamp(kind) | numbers, allow_nan=False)}\n".encode())
    make_folder(folder / "figures")
    make_folder(folder / "tables")

    blocks = leaves(document.blocks())
    for table in blocks:
        if isinstance(table, Table) and table.name:
            write_atomically(folder / "tables" / f"{table.name}.csv", f"{table.to_csv()}\n".encode())
    cores = available_cores()
    with using_cores(1):  # The other cores are the helpers', and idle BLAS threads would spin on them.
        files = render_all({block.name: block.draw for block in blocks if isinstance(block, Picture)}, cores)
    for name, (_, pdf) in files.items():
        write_atomically(folder / "figures" / f"{name}.pdf", pdf)
    page = page_html(document, {name: png for name, (png, _) in files.items()}, f"{kind}.json")
    write_atomically(folder / "report.html", page.encode())
    return folder / "report.html"
