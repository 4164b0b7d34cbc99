"""A MkDocs hook for two things that work in a repository's Markdown, but not on a site."""

import re

LINK_OUT_OF_DOCS = re.compile(r"\[([^\]]+)\]\(\.\./([^)]+)\)")
CODE = re.compile(r"`[^`\n]+`")


def on_page_markdown(markdown: str, page, **_: object) -> str:
    """Give the path in place of a link to a source file, and unescape the bars of code in tables."""
    if "/" not in page.file.src_uri:
        markdown = LINK_OUT_OF_DOCS.sub(r"\1 (`\2`)", markdown)
    return CODE.sub(lambda code: code[0].replace(r"\|", "|"), markdown)
