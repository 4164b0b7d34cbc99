"""What a device's failures mean for the user. torch reports most of them as a `RuntimeError` with the driver's text."""

import contextlib
from collections.abc import Iterator

import torch

from spectral import InputError

# A context, a cuBLAS handle and a graph are allocated by CUDA itself, and so never raise `torch.OutOfMemoryError`.
_OUT_OF_MEMORY = ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "when calling `cublasCreate")
_HOST_OUT_OF_MEMORY = ("DefaultCPUAllocator", "std::bad_alloc")
_NO_KERNEL = ("no kernel image is available", "CUBLAS_STATUS_ARCH_MISMATCH")
_BUSY = ("busy or unavailable", "exclusive-thread device already in use")


@contextlib.contextmanager
def explaining_failures(device: str) -> Iterator[None]:
    """Turn a failure that the user can mend into an `InputError`. Any other keeps its traceback."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if advice := explain(error, device):
            raise InputError(advice) from None
        raise


def explain(error: BaseException, device: str) -> str | None:
    """Return the cause of a failure on a device and what to do about it, or None if it is not a known one."""

    def says(phrases: tuple[str, ...]) -> bool:
        return any(phrase in str(error) for phrase in phrases)

    if isinstance(error, MemoryError) or says(_HOST_OUT_OF_MEMORY):
        return "the machine ran out of memory; use fewer --threads, or train smaller models in a new folder"
    if isinstance(error, torch.OutOfMemoryError) or says(_OUT_OF_MEMORY):
        return f"{device} ran out of memory; free the card, or train fewer models in a new folder"
    if says(_NO_KERNEL):
        return f"torch {torch.__version__} has no code for the card {device}; install a build of torch that has"
    if says(_BUSY):
        return f"another process holds {device}; wait for it, or choose another card"
    # A failure during a graph's capture is followed by a second one, which says only that the capture is invalid.
    return explain(error.__context__, device) if error.__context__ else None
