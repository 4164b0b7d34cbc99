"""Whether a CUDA card can be trained on, and how much memory it has free."""

import warnings

import torch

from empirical._training.failures import explain
from spectral import InputError


def require_card(index: int) -> None:
    """Raise `InputError` unless torch can reach this card. It opens no CUDA context."""
    unavailable = f"the device cuda:{index} is not available"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch warns of what it then raises.
            torch.cuda.init()  # `device_count` alone would also count cards whose driver is too old.
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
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
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        raise InputError(explain(error, device) or f"{device} cannot be used: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    """Return torch's message without its advice on debugging."""
    return str(error).strip().partition("\n")[0].removesuffix(".")
