"""Each task opens with its answer, then its caveats, then its reason. Its table goes to other formats."""

import csv
import io
import json
import re

import pytest

import conic
import spectral
from conic._command.hmin import main


def paragraphs(result):
    return [" ".join(block.split()) for block in result.out.split("\n\n")]


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "tokens.txt"
    path.write_text(" ".join(map(str, spectral.mess3(0.05, 0.7).sample(1, 20_000, seed=0)[0])))
    return path


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("--zeta 0.7 -0.5", "H_min = 2 for zeta = (0.7, -0.5) on all lags k >= 0: in theory, one layer needs 2"),
        ("--zeta 0.3 -0.5 --max-lag 8", "H_min = 2"),
        ("--zeta 0.3+0.4j 0", "H_min = 4"),
        ("--process even_ones --target predictive --first-lag 1", "H_min = 2"),
        ("--zeta 0.9 0.45 -0.5 --layers 3", "3 layers need 2 heads in all"),
        ("--zeta 0.7 -0.5 -0.3 --layers 2", "2 layers need 3 heads in all"),
        ("--zeta 0 --layers 2", "2 layers need 0 heads"),
        ("--zeta 0.7 0.6 --tolerance 1e-4", "One layer needs an estimated 1 head"),
        ("--zeta 0.7 0.69 --sample-size 30000", "1 head brings"),
        ("--table", "11 of the 12 rows below agree"),
    ],
)
def test_the_answer_comes_first_and_without_jargon(command, words, answer):
    result = command(main, *words.split())
    assert paragraphs(result)[0].startswith(answer)
    assert not re.search("lag point|lag curve|pointed|cone|modul|undefined|excite", " ".join(result.out.split()))


@pytest.mark.parametrize("more", [[], ["--sample-size", 1000]])
def test_the_caveat_on_rrxor_comes_at_once(command, more):
    assert "predicts this process badly" in paragraphs(command(main, "--process", "rrxor", *more))[2 if more else 1]


def test_a_count_on_other_lags_comes_before_the_reason(command):
    _, caveat, reason, *_ = paragraphs(command(main, "--zeta", 0.3, -0.5))
    assert "but 2 on lags 1..8" in caveat
    assert "at least 2 heads" in reason
    assert reason.endswith("one more head, which makes 3.")


@pytest.mark.parametrize(
    ("process", "worse"), [("mess3(0.02, 0.9)", True), ("mess3(0.1, 0.6)", False), ("coin", False)]
)
def test_an_update_that_is_worse_than_no_context_is_said_to_be(command, process, worse):
    losses = json.loads(command(main, "--process", process, "--json").out)["predictors"]
    assert (losses["constrained_kl"] > losses["context_free_kl"] + 1e-9) == worse
    assert ("worse than ignoring the context" in paragraphs(command(main, "--process", process))[1]) == worse


def test_the_csv_of_a_curve_has_the_numbers_of_its_json(command):
    words = ["--zeta", 0.7, -0.5, "--tradeoff"]
    sheet = list(csv.DictReader(io.StringIO(command(main, *words, "--format", "csv").out)))
    rows = json.loads(command(main, *words, "--format", "json").out)["tradeoff"]
    assert [{key: float(row[key]) for key in row} for row in sheet] == [
        {key: row[key] for key in ("heads", "excess_kl", "lower_bound")} for row in rows
    ]


@pytest.mark.parametrize("form", ["csv", "markdown", "latex"])
def test_the_command_prints_the_table_that_python_gives(command, tokens, form):
    three = [0.9, 0.45, -0.5]
    for words, result in [
        (["--zeta", *three, "--layers", 2], conic.depth(three, 2)),
        (["--zeta", 0.7, "--layers", 2, "--tradeoff"], conic.tradeoff(["0.7"], layers=2)),
        (["--data", tokens, "--max-lag", 2], conic.from_data(tokens, max_lag=2)),
    ]:
        assert command(main, *words, "--format", form).out == getattr(result.table(), f"to_{form}")() + "\n"


def test_a_table_alone_leaves_its_caveats_on_standard_error(command):
    result = command(main, "--process", "rrxor", "--tradeoff", "--format", "csv")
    assert result.out.startswith("heads,excess_kl,lower_bound\n")
    assert "predicts this process badly" in result.err


def test_the_papers_tables_in_python(command):
    assert conic.paper_table(3).to_latex() in command(main, "--table", "--format", "latex").out
    with pytest.raises(spectral.InputError, match="must be 1 or 3"):
        conic.paper_table(2)


def test_json_and_another_format_are_refused_together(refusal):
    assert "contradicts" in refusal(main, "--zeta", 0.7, "--tradeoff", "--json", "--format", "csv")


def test_a_deep_table_ends_with_the_layers_that_were_asked_for():
    rows = conic.depth([0.9, 0.45, -0.5], 128).table().to_json()["rows"]
    assert [row["layers"] for row in rows] == [*range(1, 11), 128]
