"""A result as text for a person, as JSON, or as its table for a spreadsheet, a page or a paper."""

import argparse
import json
import sys
from typing import Any, Protocol

from spectral._support import TABLE_FORMATS, Document, Table, blocks_text


class Result(Protocol):
    def to_json(self) -> dict[str, Any]: ...

    def table(self) -> Table: ...

    def _document(self) -> Document: ...


def print_result(args: argparse.Namespace, result: Result) -> None:
    """Print the result as --format and --explain ask. Beside a table alone, its doubts go to standard error."""
    if args.format == "json":
        print(json.dumps(result.to_json()))
        return
    document = result._document()
    if args.format == "text":
        more = "Add --explain for the details." if document.details and not args.explain else ""
        print(blocks_text([*document.blocks(args.explain), more]))
        return
    print(TABLE_FORMATS[args.format](result.table()))
    if doubts := blocks_text(document.doubts):
        print(doubts, file=sys.stderr)
