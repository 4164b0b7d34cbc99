"""What all three packages share: errors, notes, files, terminal output and the frame of a command."""

from spectral._support.about import FORMAT_VERSIONS, PAPER, stamp, version
from spectral._support.axes import given_or_new_axes
from spectral._support.command import Parser, run
from spectral._support.document import Block, Document, Formula, Picture, Section, Terms, leaves
from spectral._support.errors import quoted, require_choice
from spectral._support.escaping import latex_text
from spectral._support.files import (
    figure_path,
    holds_ours,
    json_bytes,
    make_folder,
    output_path,
    read_json,
    require_replaceable,
    save_figure,
    user_path,
    write_atomically,
)
from spectral._support.floats import Floats
from spectral._support.notes import Note, distinct_notes, info, note_about, warning, warnings_among
from spectral._support.table import TABLE_FORMATS, Cell, Column, Table
from spectral._support.waiting import progress
from spectral._support.wording import counted, listing, number_text, paragraph
from spectral._support.writers import Displayed, blocks_latex, blocks_markdown, blocks_text, page_html
