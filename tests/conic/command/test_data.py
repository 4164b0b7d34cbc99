import json

import numpy as np
import pytest

import conic
import spectral
from conic._command.hmin import main


@pytest.fixture(scope="module")
def tokens():
    return spectral.mess3(0.05, 0.85).sample(20, 5_000, seed=0)


@pytest.fixture
def path(tokens, tmp_path):
    np.savetxt(tmp_path / "tokens.csv", tokens, fmt="%d", delimiter=",")
    return tmp_path / "tokens.csv"


def test_the_json_is_what_python_gives_for_the_array(command, tokens, path):
    answer = json.loads(command(main, "--data", path, "--json", "--max-lag", 3, "--tolerance", "1e-3").out)
    expected = conic.from_data(tokens, max_lag=3, tolerance=1e-3).to_json()
    assert answer == expected | {"read_as": "text: a sequence a line, of numbers between commas"}
    assert (answer["h_data"], answer["tokens"], list(answer["gains"][0])) == (1, 100_000, ["heads", "gain", "error"])


def test_the_text_opens_with_the_count_and_says_how_the_file_was_read(command, path, tmp_path):
    out = command(main, "--data", path, "--max-lag", 3, "--explain", "--plot", tmp_path / "gains.svg").out
    assert out.startswith("These data pay for 1 head on lags 1..3")
    for words in ("numbers between commas", "100,000 tokens in 20 sequences"):
        assert words in " ".join(out.split())
    assert "Lag profiles" in (tmp_path / "gains.svg").read_text()


def test_split_reaches_the_reader(command, path):
    answer = json.loads(command(main, "--data", path, "--json", "--max-lag", 1, "--split", "characters").out)
    assert sorted(answer["vocabulary"]) == [",", "0", "1", "2"]


@pytest.mark.parametrize(
    "flags",
    [["--first-lag", 0], ["--certificate", "x.json"], ["--tradeoff"], ["--tolerance", 0, "--q", 0.5], ["--zeta", 0.5]],
)
def test_flags_that_would_be_ignored_are_refused(refusal, path, flags):
    assert flags[-2 * (len(flags) > 1)] in refusal(main, "--data", path, *flags)


def test_the_default_text_fits_on_a_screen(command, path):
    assert len(command(main, "--data", path).out.splitlines()) <= 20


def test_a_space_is_shown_as_a_token(command, path):
    path.write_text("to be or not " * 20)
    assert "' '" in command(main, "--data", path, "--split", "characters", "--max-lag", 1).out
