"""Models and checkpoints as safetensors files with a format version and a checksum."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor

from empirical._model import Architecture, Transformer
from empirical._settings import Configuration
from spectral import InputError
from spectral._about import FORMAT_VERSIONS, stamp

METADATA_KEY = "conic-heads"


def pack(kind: str, tensors: dict[str, Tensor], record: dict[str, Any]) -> bytes:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(stamp(kind) | record)
    return safetensors.torch.save(on_cpu, {METADATA_KEY: text, "crc32": _checksum(on_cpu, text)})


def unpack(kind: str, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the record of a file that `pack` made, or an `InputError` that says what is wrong."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror or 'there is no such file'}") from None
    except safetensors.SafetensorError:
        raise InputError(f"{str(path)!r} is corrupt: it is cut short or is not a safetensors file") from None
    if METADATA_KEY not in metadata:
        raise InputError(f"{str(path)!r} is not a conic-heads {kind}")
    if metadata.get("crc32") != _checksum(tensors, metadata[METADATA_KEY]):
        raise InputError(f"{str(path)!r} is corrupt: its checksum does not match")
    record = json.loads(metadata[METADATA_KEY])
    require_format(record, kind, path)
    return tensors, record


def require_format(record: Any, kind: str, path: Path) -> None:
    if not isinstance(record, dict) or record.get("format") != f"conic-heads {kind}":
        unfinished = isinstance(record, dict) and record.get("format") == "conic-heads checkpoint"
        advice = "; it is a run in progress, whose models folder fills when it finishes" if unfinished else ""
        raise InputError(f"{str(path)!r} is not a conic-heads {kind}{advice}")
    if record.get("format_version") != FORMAT_VERSIONS[kind]:
        raise InputError(f"{str(path)!r} has format version {record.get('format_version')}: upgrade conic-heads")


@dataclass(frozen=True)
class TrainedModel:
    """A model file: the weights, what they were trained on, and the course of the training."""

    model: Transformer
    record: dict[str, Any]
    snapshots: dict[int, dict[str, Tensor]]
    """By step, the embedding and attention weights in float16."""

    @classmethod
    def read(cls, path: Path) -> Self:
        tensors, record = unpack("model", path)
        snapshots: dict[int, dict[str, Tensor]] = {point["step"]: {} for point in record["curve"]}
        for name, tensor in tensors.items():
            if name.startswith("step."):
                _, step, weight = name.split(".")
                snapshots[int(step)][weight] = tensor
        return cls(Transformer(Architecture(**record["architecture"]), tensors), record, snapshots)

    @property
    def configuration(self) -> Configuration:
        return Configuration.from_record(self.record["configuration"])


def _checksum(tensors: dict[str, Tensor], text: str) -> str:
    checksum = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name}{tuple(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
