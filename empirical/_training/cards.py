"""Whether a CUDA card can be trained on, and what a device's failures mean for the user.

torch reports most failures as a `RuntimeError` with the driver's text.
"""

import warnings

import torch

from spectral import InputError

_CUDA_ERRORS = (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError)
# A context, a cuBLAS handle and a graph are allocated by CUDA itself, and so never raise `torch.OutOfMemoryError`.
_OUT_OF_MEMORY = ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "when calling `cublasCreate")
_HOST_OUT_OF_MEMORY = ("DefaultCPUAllocator", "std::bad_alloc")
_NO_KERNEL = ("no kernel image is available", "CUBLAS_STATUS_ARCH_MISMATCH")
_BUSY = ("busy or unavailable", "exclusive-thread device already in use")


def require_card(index: int) -> None:
    """Raise `InputError` unless torch can reach this card. It opens no CUDA context."""
    unavailable = f"the device cuda:{index} is not available"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch warns of what it then raises.
            torch.cuda.init()  # `device_count` alone would also count cards whose driver is too old.
    except _CUDA_ERRORS as error:
        raise InputError(f"{unavailable}: {_first_line(error)}") from None
    if index >= torch.cuda.device_count():
        raise InputError(f"{unavailable}: torch finds {torch.cuda.device_count()} CUDA devices")


def free_card_memory(device: str) -> int:
    """Try a card, and return its free memory in bytes. Raise `InputError` if it cannot compute.

    This opens a CUDA context, which lasts as long as the process. A card in exclusive mode allows only one.
    """
    try:
        with torch.cuda.device(device):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).tolist()
            torch.cuda.empty_cache()
            return torch.cuda.mem_get_info()[0]
    except _CUDA_ERRORS as error:
        raise InputError(explain(error, device) or f"{device} cannot be used: {_first_line(error)}") from None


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


def _first_line(error: Exception) -> str:
    """Return torch's message without its advice on debugging."""
    return str(error).strip().partition("\n")[0].removesuffix(".")
