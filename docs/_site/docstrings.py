"""A Griffe extension that turns the docstrings' plain text into Markdown."""

import re

import griffe

DOCTEST = re.compile(r"^( *)>>> .*(?:\n\1 *\S.*)*", re.MULTILINE)
CODE = re.compile(r"(```.*?```|`[^`]*`)", re.DOTALL)
PAGE = re.compile(r"docs/([\w-]+\.md)")


class PlainText(griffe.Extension):
    """Fences examples, links the manual's pages, and keeps text such as matrices[x][i] from being read as a link."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            text = obj.docstring.value.replace("Example:", "Examples:")
            parts = CODE.split(DOCTEST.sub(r"\1```pycon\n\g<0>\n\1```", text))
            parts[::2] = [PAGE.sub(r"[\1](../\1)", prose.replace("][", r"]\[")) for prose in parts[::2]]
            obj.docstring.value = "".join(parts)
