"""Models and checkpoints as safetensors files with a format version and a checksum."""

import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors.torch
import torch
from torch import Tensor

from empirical._configuration.configuration import Configuration
from empirical._model.transformer import Architecture, Transformer
from spectral import InputError
from spectral._support import FORMAT_VERSIONS, stamp

METADATA_KEY = "conic-heads"


class LaterFormatError(InputError):
    """A file that is sound, but from a later release."""


class Checkpoint(NamedTuple):
    """A group part way through its training. `data` is the content of its file."""

    step: int
    data: bytes


def pack(kind: str, tensors: dict[str, Tensor], record: dict[str, Any]) -> bytes:
    """Return the content of a file of this kind, "model" or "checkpoint"."""
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(stamp(kind) | record)
    return safetensors.torch.save(on_cpu, {METADATA_KEY: text, "crc32": _checksum(on_cpu, text)})


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None


def unpack(kind: str, data: bytes, name: str | Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the record that `pack` was given, or raise `InputError` about the file `name`."""
    try:
        tensors = safetensors.torch.load(data)
    except (safetensors.SafetensorError, KeyError):  # The second is for a type that torch lacks.
        raise InputError(f"{str(name)!r} is corrupt: it is cut short or is not a safetensors file") from None
    # safetensors gives the metadata of files only. The header is JSON, after its length in 8 bytes.
    header_length = int.from_bytes(data[:8], "little")
    header = json.loads(data[8 : 8 + header_length])
    metadata = header.get("__metadata__") or {}
    if METADATA_KEY not in metadata:
        raise InputError(f"{str(name)!r} is not a conic-heads {kind}")
    if metadata.get("crc32") != _checksum(tensors, metadata[METADATA_KEY]):
        raise InputError(f"{str(name)!r} is corrupt: its checksum does not match")
    record = json.loads(metadata[METADATA_KEY])
    require_format(record, kind, name)
    return tensors, record


def require_format(record: Any, kind: str, name: str | Path) -> None:
    """Raise `InputError` unless the record is of this kind, in a version that this release reads."""
    if not isinstance(record, dict) or record.get("format") != f"conic-heads {kind}":
        unfinished = isinstance(record, dict) and record.get("format") == "conic-heads checkpoint"
        advice = "; it is a run in progress, whose models folder fills when it finishes" if unfinished else ""
        raise InputError(f"{str(name)!r} is not a conic-heads {kind}{advice}")
    if type(version := record.get("format_version")) is not int or version < 1:
        raise InputError(f"{str(name)!r} is corrupt: its format version is {version!r}")
    if version > FORMAT_VERSIONS[kind]:
        raise LaterFormatError(f"{str(name)!r} has format version {version}: upgrade conic-heads")


def read_architecture(record: dict[str, Any]) -> Architecture:
    """Return the architecture of a model file. The fields that format 1 lacks have defaults that describe it."""
    fields = dict(record["architecture"])
    if "heads" in fields:  # Formats 1 and 2 keep the first layer's heads apart.
        fields["heads_by_layer"] = (fields.pop("heads"), *fields.pop("later_heads", ()))
    return Architecture(heads_by_layer=tuple(fields.pop("heads_by_layer")), **fields)


@dataclass(frozen=True)
class TrainedModel:
    """A model file: the weights, what they were trained on, and the course of the training."""

    model: Transformer
    record: dict[str, Any]
    snapshots: dict[int, dict[str, Tensor]]
    """By step, the embedding and attention weights in float16."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a model file, or raise `InputError`."""
        tensors, record = unpack("model", read_bytes(path), path)
        snapshots: dict[int, dict[str, Tensor]] = {point["step"]: {} for point in record["curve"]}
        for name, tensor in tensors.items():
            if name.startswith("step."):
                _, step, weight = name.split(".", 2)
                snapshots[int(step)][weight] = tensor
        return cls(Transformer(read_architecture(record), tensors), record, snapshots)

    @cached_property
    def configuration(self) -> Configuration:
        """The process and the settings that it was trained on."""
        return Configuration.from_record(self.record["configuration"])


def _checksum(tensors: dict[str, Tensor], text: str) -> str:
    checksum = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name}{tuple(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
