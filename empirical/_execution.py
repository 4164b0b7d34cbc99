"""The fixed rule for where models train, in what precision, and which of them train together."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from empirical._settings import Member
from spectral import InputError
from spectral._errors import quoted

_MAX_WORKERS = 8  # Each loads its own torch.
_CPU_GROUP = 5  # Fewer pay more for dispatch, and more fall out of the cache.
_CPU_GROUP_BYTES = 2**28
_SAMPLING_BYTES = 2**30


@dataclass(frozen=True)
class Execution:
    device: str
    threads: int
    mlp_precision: str
    """The type of the MLP's matrix products. Weights, the optimiser and evaluation are always float32 or better."""


class Group(NamedTuple):
    """Models that train as one ensemble."""

    members: tuple[Member, ...]
    execution: Execution


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(execution: Execution) -> int:
    return max(1, available_cores() // execution.threads) if execution.device == "cpu" else 1


def choose_execution(device: str | None) -> Execution:
    """CUDA where there is one, unless `device` says otherwise; bfloat16 where the hardware has units for it."""
    name = (device or ("cuda" if torch.cuda.is_available() else "cpu")).strip().lower()
    if name == "cpu":
        features: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        fast = features.get("avx512_bf16") or features.get("amx_bf16")
        return Execution(name, math.ceil(available_cores() / _MAX_WORKERS), "bfloat16" if fast else "float32")
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index.isdecimal() or name == kind):
        raise InputError(f"the device {quoted(name)} is not cpu, cuda or cuda:N")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"the device {name} is not available: torch finds {torch.cuda.device_count()} CUDA devices")
    name = f"cuda:{int(index or 0)}"
    return Execution(name, 1, "bfloat16" if torch.cuda.get_device_capability(name) >= (8, 0) else "float32")


def make_groups(members: Sequence[Member], execution: Execution) -> list[Group]:
    """On a GPU, all models of one shape that fit in half its free memory. On a CPU, a few seeds of one head count."""
    on_cpu = execution.device == "cpu"
    alike = defaultdict(list)
    for member in members:
        c = member.configuration
        sizes = tuple((factor.token_count, factor.state_count) for factor in c.process.factors)
        alike[c.settings, c.recipe, sizes, c.process.token_order, member.heads * on_cpu].append(member)

    memory = _CPU_GROUP_BYTES if on_cpu else torch.cuda.mem_get_info(execution.device)[0] // 2 - _SAMPLING_BYTES
    most = min(_CPU_GROUP, len(members) // worker_count(execution)) if on_cpu else len(members)
    groups = []
    for kind in alike.values():
        size = max(1, min(most, memory // max(map(_training_bytes, kind))))
        parts = math.ceil(len(kind) / size)
        groups += [Group(tuple(kind[part::parts]), execution) for part in range(parts)]
    return groups


def _training_bytes(member: Member) -> int:
    """A generous estimate for one model: weights with their gradients and moments, and one step's activations."""
    c = member.configuration
    width, context, inputs = c.settings.width, c.settings.context, c.process.token_count + c.settings.context + 2
    weights = 12 * width**2 + 2 * inputs * width
    position = 24 * width + 12 * inputs + 4 * member.heads * (min(inputs, width) + context)
    return 4 * (6 * weights + c.recipe.batch * context * position)
