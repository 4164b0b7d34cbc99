"""Cards that fail, with torch's own messages. No test here needs a GPU."""

import contextlib
import json
import weakref
from unittest import mock

import pytest
import torch

import empirical
from empirical._command.validate import main
from empirical._training import pool, trainer
from empirical._training.batches import Batch

TINY = ["--zeta", 0.7, "--width", 4, "--context", 3, "--steps", 1, "--heads", 1, "--seeds", 1]
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update your GPU driver."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be..."
BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable\nCUDA kernel errors might be..."


pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def a_card(monkeypatch):
    """torch in this process sees one card, and this process must not touch it."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: (8, 0))
    for name in ("device", "mem_get_info"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: pytest.fail("the parent opened a CUDA context"))


def devices(folder):
    return [group["device"] for group in json.loads((folder / "run.json").read_text())["groups"]]


def test_an_unusable_driver_is_named(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # NVML counts cards whatever the driver's age.
    for name in ("init", "get_device_capability"):
        monkeypatch.setattr(torch.cuda, name, mock.Mock(side_effect=RuntimeError(OLD_DRIVER)))
    message = refusal(main, *TINY, "--device", "cuda", "--out", tmp_path / "run")
    assert "cuda:0 is not available: The NVIDIA driver on your system is too old" in message
    assert not list(tmp_path.iterdir())


def test_a_missing_card_and_apples_gpu_are_named(a_card, refusal, tmp_path):
    assert "torch finds 1 CUDA devices" in refusal(main, *TINY, "--device", "cuda:1", "--out", tmp_path)
    assert "lack float64" in refusal(main, *TINY, "--device", "MPS", "--out", tmp_path)


@pytest.mark.slow
def test_another_process_tries_the_card_and_the_cpu_stands_in(a_card, command, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # So the real torch of that process finds the card unusable.
    assert command(main, *TINY, "--out", tmp_path).status == 0
    assert "Training on the CPU, because cuda:0 cannot be used" in caplog.text
    assert devices(tmp_path) == ["cpu"]


def test_groups_are_sized_by_the_memory_that_the_other_process_found(a_card, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "train_in_pool", mock.Mock(side_effect=KeyboardInterrupt))
    for gibibytes, groups in [(80, 1), (1, 3)]:
        monkeypatch.setattr(pool, "call_in_worker", mock.Mock(return_value=gibibytes << 30))
        with pytest.raises(KeyboardInterrupt):
            empirical.validate([0.7], heads=[1], seeds=3, out=tmp_path / str(gibibytes))
        assert devices(tmp_path / str(gibibytes)) == ["cuda:0"] * groups


@pytest.mark.parametrize(("failure", "cause"), [(OLD_CARD, "no code for the card cuda:0"), (BUSY, "another process")])
def test_a_card_that_fails_its_first_kernel_is_refused(a_card, refusal, tmp_path, monkeypatch, failure, cause):
    def in_this_process(function, device):
        with monkeypatch.context() as patched:
            patched.setattr(torch.cuda, "device", contextlib.nullcontext)
            patched.setattr(torch, "ones", mock.Mock(side_effect=RuntimeError(failure)))
            return function(device)

    monkeypatch.setattr(pool, "call_in_worker", in_this_process)
    assert cause in refusal(main, *TINY, "--device", "cuda", "--out", tmp_path / "run")
    assert not list(tmp_path.iterdir())


def spoilt_capture():
    error = RuntimeError("CUDA error: operation failed due to a previous error during capture")
    error.__context__ = torch.OutOfMemoryError("Tried to allocate 2.00 GiB")
    return error


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"),
        spoilt_capture(),
        MemoryError(),
        lambda: torch.empty(2**60, dtype=torch.uint8),
    ],
)
def test_running_out_of_memory_anywhere_is_one_line(refusal, tmp_path, monkeypatch, error):
    monkeypatch.setattr(
        trainer, "initial_model", mock.Mock(side_effect=(lambda _: error()) if callable(error) else error)
    )
    assert "ran out of memory" in refusal(main, *TINY, "--device", "cpu", "--out", tmp_path)


def test_a_fault_of_ours_keeps_its_traceback(command, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "initial_model", mock.Mock(side_effect=RuntimeError("shapes cannot be multiplied")))
    with pytest.raises(RuntimeError, match="shapes"):
        command(main, *TINY, "--device", "cpu", "--out", tmp_path)


@pytest.fixture
def fake_cuda(monkeypatch):
    """A CUDA whose capture just runs the step."""
    fake = mock.MagicMock()
    for name in ("device", "CUDAGraph", "Stream", "stream", "current_stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, getattr(fake, name))
    trainer._capture_stream.cache_clear()
    yield fake
    trainer._capture_stream.cache_clear()


def capture(step, state=()):
    return trainer.StepGraph(step, Batch(*(torch.ones(1) for _ in Batch._fields)), state)


def test_captures_share_a_stream_outlive_no_dead_graph_and_undo_their_steps(fake_cuda):
    def step(batch):
        assert dead() is None
        weight.add_(batch[0])

    weight, first = torch.zeros(1), capture(lambda batch: None)
    first.cycle, dead = first, weakref.ref(first)
    del first
    capture(step, [weight])
    assert (fake_cuda.Stream.call_count, fake_cuda.graph.call_count, weight.item()) == (1, 2, 0)


@pytest.mark.parametrize("callers", ["none", "ieee", "tf32"])
def test_a_capture_uses_tf32_and_restores_the_callers_newer_setting(fake_cuda, callers):
    matmul, seen = torch.backends.cuda.matmul, set()
    matmul.fp32_precision = callers
    try:
        capture(lambda batch: seen.add(matmul.fp32_precision))
        assert (seen, matmul.fp32_precision) == ({"tf32"}, callers)
    finally:
        matmul.fp32_precision = "none"


@pytest.mark.parametrize("callers", ["high", "highest"])
def test_a_capture_uses_tf32_and_restores_the_callers_older_setting(fake_cuda, callers):
    matmul, seen = torch.backends.cuda.matmul, set()
    torch.set_float32_matmul_precision(callers)
    try:
        capture(lambda batch: seen.add(getattr(matmul, "fp32_precision", None) == "tf32" or matmul.allow_tf32))
        assert (seen, torch.get_float32_matmul_precision()) == ({True}, callers)
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.slow
def test_a_notebook_that_switched_gradients_off_gets_the_same_model(tmp_path):
    def loss(folder):
        settings = empirical.Settings(width=4, context=3, steps=3)
        return empirical.validate([0.7], settings, heads=[1], seeds=1, out=tmp_path / folder, device="cpu").runs[0].kl

    with torch.no_grad():
        without_gradients = loss("a")
    assert without_gradients == loss("b")
