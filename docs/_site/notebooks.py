"""A MkDocs hook that shows each notebook as a page, from its stored outputs. Nothing is run."""

import html
import re
from pathlib import PurePosixPath

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from nbconvert import MarkdownExporter

TEMPLATE = """{% extends "markdown/index.md.j2" %}
{% block output_group %}
<div class="output" markdown>

{{ super() }}

</div>
{% endblock output_group %}"""
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
ROW_SPACING = re.compile(r"(?<=\\\\)\[\d+pt\]")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add NAME.md and its images beside each NAME.ipynb."""
    for notebook in [file for file in files if file.src_uri.endswith(".ipynb")]:
        path = PurePosixPath(notebook.src_uri)
        exporter = MarkdownExporter(raw_template=TEMPLATE)
        text, resources = exporter.from_filename(notebook.abs_src_path, {"unique_key": path.stem})
        text += f'\n\n<a href="{path.name}" download>Download this notebook</a>\n'
        files.append(File.generated(config, str(path.with_suffix(".md")), content=text))
        for name, image in resources["outputs"].items():
            files.append(File.generated(config, str(path.with_name(name)), content=image))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Point each link to a notebook at its page."""
    return markdown.replace(".ipynb)", ".md)")


def on_page_content(content: str, **_: object) -> str:
    """Turn LaTeX into MathML, which browsers draw without a script from the network."""
    return FORMULA.sub(mathml, content)


def mathml(formula: re.Match[str]) -> str:
    """Return the MathML of one formula, without extra row spacing, which the converter would print as text."""
    latex = ROW_SPACING.sub("", html.unescape(formula[2]))
    return convert(latex, display="block" if formula[1] == "div" else "inline")
