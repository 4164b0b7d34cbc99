import pytest
import torch
from matplotlib.figure import Figure


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """Train in this process: starting workers costs more than these small models do."""
    monkeypatch.setattr("empirical._training.execution.available_cores", lambda: 1)
    torch.set_num_threads(1)


@pytest.fixture
def no_figures(monkeypatch):
    """The report has tests of its own, and takes longer than a tiny run."""
    monkeypatch.setattr("empirical._report.writing.write_report", lambda results, folder: folder / "report.html")
    monkeypatch.setattr("empirical._experiment.loss_figure.loss_against_heads", lambda _: Figure())
