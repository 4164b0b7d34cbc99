"""An output replaces an earlier output of its own kind, and nothing else."""

import json

import pytest
from matplotlib.figure import Figure

from spectral import InputError
from spectral._support import figure_path, output_path, save_figure, stamp


@pytest.mark.parametrize("ending", ["png", "pdf", "svg"])
def test_a_figure_replaces_ours_and_not_another_tools(tmp_path, ending):
    ours, theirs = tmp_path / f"ours.{ending}", tmp_path / f"theirs.{ending}"
    save_figure(Figure((1, 1)), ours)
    Figure((1, 1)).savefig(theirs)
    assert figure_path(str(ours)) == ours
    with pytest.raises(InputError, match="left as it is"):
        figure_path(str(theirs))


def test_a_document_does_not_replace_one_of_another_kind_even_through_a_link(tmp_path):
    process, link = tmp_path / "process.json", tmp_path / "link.json"
    process.write_text(json.dumps(stamp("process")))
    link.symlink_to(process)
    assert output_path(str(process), "process") == process
    for path in (process, link):
        with pytest.raises(InputError, match="left as it is"):
            output_path(str(path), "certificate")


@pytest.mark.parametrize("text", [json.dumps({"mine": 1, "proof": stamp("mixing")}), "See the conic-heads mixing."])
def test_a_file_that_only_holds_or_names_an_output_is_not_replaced(tmp_path, text):
    (path := tmp_path / "results.json").write_text(text)
    with pytest.raises(InputError, match="left as it is"):
        output_path(str(path), "mixing")
