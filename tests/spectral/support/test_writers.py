"""One document says the same in every format, and a user's text stays text in each."""

from html.parser import HTMLParser

import pytest

from spectral._support import (
    Document,
    Formula,
    Picture,
    Section,
    Table,
    Terms,
    blocks_latex,
    blocks_markdown,
    blocks_text,
    page_html,
    warning,
)

NAME = r"<script>$x$ \input{a} [b](c) {d} $title"


def document(name):
    picture = Picture("plot", lambda: None, f"caption {name}")
    return Document(
        answer=[f"first {name}", Table(f"second {name}", [name], [[name]])],
        doubts=[warning("kind", "third {name}", name=name)],
        reason=[Formula("fourth", "fourth")],
        details=[Section(f"fifth {name}", [picture, Terms({name: f"sixth {name}"})]), Section("empty", [""])],
        title=name,
    )


def page(blocks_of):
    return page_html(blocks_of, {"plot": b""}, "numbers.json")


WRITERS = {
    "text": lambda document: blocks_text(document.blocks()),
    "markdown": lambda document: blocks_markdown(document.blocks()),
    "latex": lambda document: blocks_latex(document.blocks()),
    "page": lambda document: page(document).partition("</style>")[2],
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_format_keeps_the_order_and_drops_an_empty_section(write):
    text = write(document("plain"))
    places = [text.index(word) for word in ("first", "second", "Warning: third", "fourth", "fifth", "sixth")]
    assert places == sorted(places)
    assert "empty" not in text


def test_the_details_wait_to_be_asked_for():
    assert "fifth" not in blocks_text(document("plain").blocks(explain=False))


def test_a_name_adds_no_tag_to_a_page():
    def parsed(name):
        tags, text, parser = [], [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append((tag, [key for key, _ in attributes]))
        parser.handle_data = text.append
        parser.feed(page(document(name)))
        return tags, "".join(text)

    (tags, text), (plain_tags, plain_text) = parsed(f'{NAME}" onload="'), parsed("PLAIN")
    assert tags == plain_tags
    assert text == plain_text.replace("PLAIN", f'{NAME}" onload="')


def test_a_name_is_no_command_in_latex_and_no_link_in_markdown():
    blocks = document(NAME).blocks()
    assert r"\input" not in blocks_latex(blocks)
    assert "[b](c)" not in blocks_markdown(blocks)
