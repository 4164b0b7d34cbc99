"""A run folder replaces nothing but its own files."""

import pytest

import empirical
from spectral import InputError

pytestmark = pytest.mark.usefixtures("no_figures")


def run(out, source=(0.7,)):
    return empirical.validate(source, empirical.Settings(width=2, context=3, steps=1), heads=[1], seeds=1, out=out)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("name", ["run.json", "result.json", "loss.png", ".lock"])
def test_another_tools_file_is_refused_and_nothing_is_written(tmp_path, name, after_a_run):
    if after_a_run:
        run(tmp_path)
    (tmp_path / name).write_text('{"made by": "Matplotlib"}')
    before = files(tmp_path)
    with pytest.raises(InputError, match=name):
        run(tmp_path)
    assert files(tmp_path) == before
