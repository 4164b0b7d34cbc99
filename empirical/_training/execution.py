"""Where models train, in what precision and which of them together, and what a device's failures mean."""

import logging
import math
import platform
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import metadata

import torch

from empirical._configuration.configuration import Execution, Group, Member
from empirical._configuration.cores import available_cores
from spectral import InputError
from spectral._support import quoted, version

log = logging.getLogger("empirical")
"""For warnings about devices and workers."""

_MAX_WORKERS = 8  # Each loads its own torch.
_CPU_GROUP = 5  # Fewer pay more for dispatch, and more fall out of the cache.
_CPU_GROUP_BYTES = 2**28
_SAMPLING_BYTES = 2**30
_CHECKPOINT_BYTES = 2**30  # A checkpoint travels as one message.
_CHECKPOINT_BYTES_A_WEIGHT = 20  # The weight and two moments in float32, and its share of the snapshots.

_CUDA_ERRORS = (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError)
# A context, a cuBLAS handle and a graph are allocated by CUDA itself, and so never raise `torch.OutOfMemoryError`.
_OUT_OF_MEMORY = "out of memory|CUBLAS_STATUS_ALLOC_FAILED|when calling `cublasCreate"
_HOST_OUT_OF_MEMORY = "DefaultCPUAllocator|std::bad_alloc"
_NO_KERNEL = "no kernel image is available|CUBLAS_STATUS_ARCH_MISMATCH"
_BUSY = "busy or unavailable|exclusive-thread device already in use"


@dataclass(frozen=True)
class Hardware:
    """What one worker has, with memory in bytes."""

    execution: Execution
    card_memory: float = math.inf
    host_memory: float = math.inf


def worker_count(execution: Execution) -> int:
    """Return how many groups this machine trains at a time."""
    return max(1, available_cores() // execution.threads) if execution.device == "cpu" else 1


def library_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("torch", "numpy", "sympy", "safetensors")}
    return {"conic-heads": version(), "python": platform.python_version(), **libraries}


def read_device(device: str) -> str:
    """Return a device's name as torch spells it, or raise `InputError`."""
    name = str(device).strip().lower()
    if name.partition(":")[0] == "mps":
        raise InputError("Apple's GPUs (mps) lack float64, which the exact targets and losses need; use the device cpu")
    if not re.fullmatch(r"cpu|cuda(:[0-9]{1,4})?", name):
        raise InputError(f"the device {quoted(name)} is not cpu, cuda or cuda:N")
    return name


def choose_execution(device: str) -> Execution:
    """Return how a device trains: on how many threads, and in bfloat16 where that is the faster."""
    name = read_device(device)
    if name == "cpu":
        return Execution(name, math.ceil(available_cores() / _MAX_WORKERS), _cpu_precision())
    index = int(name.partition(":")[2] or 0)
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of what it then raises.
            torch.cuda.init()  # It opens no context. `device_count` alone also counts cards whose driver is too old.
    except _CUDA_ERRORS as error:
        raise InputError(f"the device cuda:{index} is not available: {_first_line(error)}") from None
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"the device cuda:{index} is not available: torch finds {count} CUDA devices")
    return Execution(f"cuda:{index}", 1, "bfloat16" if torch.cuda.get_device_capability(index) >= (8, 0) else "float32")


def make_groups(members: Sequence[Member], hardware: Hardware, workers: int) -> list[Group]:
    """Return groups for one of `workers` workers. None holds more than a worker's share.

    On a GPU a group is all models of one size and depth that fit in half the memory. On a CPU it is a few seeds of
    one shape, so that no model pays for the padding of another's heads.
    """
    execution, on_cpu = hardware.execution, hardware.execution.kind == "cpu"
    alike = defaultdict(list)
    for member in members:
        c = member.configuration
        shape_or_depth = member.shape if on_cpu else len(member.shape)
        alike[c.settings, c.recipe, c.source.layout, shape_or_depth].append(member)

    if on_cpu:
        memory = min(_CPU_GROUP_BYTES, hardware.host_memory / 4)
        share = min(_CPU_GROUP, len(members) // workers)
    else:
        memory = hardware.card_memory / 2 - _SAMPLING_BYTES
        share = math.ceil(len(members) / workers)
    checkpoint = min(_CHECKPOINT_BYTES, hardware.host_memory / 16)  # The host holds several copies of it.

    groups = []
    for kind in alike.values():
        fit_in_memory = memory / max(map(training_bytes, kind))
        fit_in_checkpoint = checkpoint / (_CHECKPOINT_BYTES_A_WEIGHT * _weight_count(kind[0]))
        largest = max(1, int(min(share, fit_in_memory, fit_in_checkpoint)))
        parts = math.ceil(len(kind) / largest)
        groups += [Group(tuple(kind[part::parts]), execution) for part in range(parts)]
    return groups


def ungrouped(members: Sequence[Member], groups: Sequence[Group]) -> list[Member]:
    """Return the members that are in none of the groups."""
    taken = {member.name for group in groups for member in group.members}
    return [member for member in members if member.name not in taken]


def continued(group: Group, device: str, threads: int) -> Group:
    """Return a stored group on another device of its kind, with its precision and, if possible, its threads."""
    return Group(group.members, replace(group.execution, device=device, threads=min(threads, group.execution.threads)))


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
    if isinstance(error, MemoryError) or re.search(_HOST_OUT_OF_MEMORY, str(error)):
        return "the machine ran out of memory; use fewer --threads, or train smaller models in a new folder"
    if isinstance(error, torch.OutOfMemoryError) or re.search(_OUT_OF_MEMORY, str(error)):
        return f"{device} ran out of memory; free the card, or train fewer models in a new folder"
    if re.search(_NO_KERNEL, str(error)):
        return f"torch {torch.__version__} has no code for the card {device}; install a build of torch that has"
    if re.search(_BUSY, str(error)):
        return f"another process holds {device}; wait for it, or choose another card"
    # A failure during a graph's capture is followed by a second one, which says only that the capture is invalid.
    return explain(error.__context__, device) if error.__context__ else None


def _first_line(error: Exception) -> str:
    """Return torch's message without its advice on debugging."""
    return str(error).strip().partition("\n")[0].removesuffix(".")


def _cpu_precision() -> str:
    """Return the type in which this CPU multiplies faster. Without AMX, Intel's run bfloat16 at half float32's rate."""
    features: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    intel = "Intel" in str(features.get("cpu_name"))
    return "bfloat16" if features.get("amx_bf16") or (features.get("avx512_bf16") and not intel) else "float32"


def _weight_count(member: Member) -> int:
    settings, tokens = member.configuration.settings, member.configuration.source.token_count
    return 12 * len(member.shape) * settings.width**2 + 2 * (tokens + settings.context + 2) * settings.width


def training_bytes(member: Member) -> int:
    """Return a generous estimate for one model: weights, gradients, moments and one step's activations."""
    c = member.configuration
    width, context, inputs = c.settings.width, c.settings.context, c.source.token_count + c.settings.context + 2
    position = 24 * width + 12 * inputs + 4 * member.shape[0] * (min(inputs, width) + context)
    position += sum(32 * width + 4 * heads * (width + context) for heads in member.shape[1:])
    return 4 * (6 * _weight_count(member) + c.recipe.batch * context * position)
