import pytest
import torch


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """Train in this process: starting workers costs more than these small models do."""
    monkeypatch.setattr("empirical._training.execution.available_cores", lambda: 1)
    torch.set_num_threads(1)
