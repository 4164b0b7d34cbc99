"""What all three packages share: errors, notes, files, terminal output and the frame of a command."""

from spectral._support.about import FORMAT_VERSIONS, PAPER, stamp, version
from spectral._support.axes import given_or_new_axes
from spectral._support.command import Parser, run
from spectral._support.display import Block, Displayed, blocks_text
from spectral._support.errors import quoted, require_choice
from spectral._support.escaping import latex_text
from spectral._support.files import (
    figure_path,
    json_bytes,
    make_folder,
    output_path,
    read_json,
    save_figure,
    user_path,
    write_atomically,
)
from spectral._support.floats import Floats
from spectral._support.notes import Note, distinct_notes, note_about, warnings_among
from spectral._support.table import TABLE_FORMATS, Cell, Column, Table
from spectral._support.terminal import text_table
from spectral._support.waiting import progress
from spectral._support.wording import counted, listing, paragraph

__all__ = [
    "FORMAT_VERSIONS",
    "PAPER",
    "TABLE_FORMATS",
    "Block",
    "Cell",
    "Column",
    "Displayed",
    "Floats",
    "Note",
    "Parser",
    "Table",
    "blocks_text",
    "counted",
    "distinct_notes",
    "figure_path",
    "given_or_new_axes",
    "json_bytes",
    "latex_text",
    "listing",
    "make_folder",
    "note_about",
    "output_path",
    "paragraph",
    "progress",
    "quoted",
    "read_json",
    "require_choice",
    "run",
    "save_figure",
    "stamp",
    "text_table",
    "user_path",
    "version",
    "warnings_among",
    "write_atomically",
]
