"""Text that stays text in a spreadsheet, in Markdown and in LaTeX."""

import re
import unicodedata

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(/\d+|[eE][-+]?\d+)?")
"""A decimal or a fraction."""

_FORMULA_STARTS = ("=", "+", "-", "@")
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])")  # An underscore inside a word marks nothing.
_HTML_MARKS = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX_MARKS = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}  # The end of the row before would take [ and * for its own.
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{MINUS SIGN}": "$-$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
    }
    | {
        letter: rf"$\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)
_LATEX_RELATIONS = {r" \textless{}= ": r" $\leq$ ", r" \textgreater{}= ": r" $\geq$ ", " != ": r" $\neq$ "}
_NOT_IN_LATEX = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")


def csv_text(text: str) -> str:
    """Return the text, after an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def markdown_text(text: str) -> str:
    """Return the text on one line, with whatever Markdown or HTML would act on escaped."""
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", one_line(text)).translate(_HTML_MARKS)


def latex_text(text: str) -> str:
    """Return the text on one line, with whatever LaTeX would act on escaped.

    A character that is not in pdflatex's default fonts is given by its code point.
    """
    escaped = re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX_MARKS))
    for typed, relation in _LATEX_RELATIONS.items():
        escaped = escaped.replace(typed, relation)
    return _NOT_IN_LATEX.sub(lambda match: f"(U+{ord(match[0]):04X})", escaped)


def one_line(text: str) -> str:
    """Return the text with a space for each line break or other character that does not print."""
    return "".join(character if character.isprintable() else " " for character in text)
