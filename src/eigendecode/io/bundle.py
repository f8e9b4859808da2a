"""Arrays and plain settings in one versioned safetensors file. Reading one runs no code."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from eigendecode.errors import InputError
from eigendecode.io.atomic import atomic_path

FORMAT_VERSION = 2  # of bundles and of results folders


@dataclass
class Bundle:
    """Numeric arrays, JSON values and further bundles, each by name."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, "Bundle"] = field(default_factory=dict)
    version: int = FORMAT_VERSION  # of the file that it was read from


def write_bundle(path: str | os.PathLike[str], bundle: Bundle, kind: str) -> None:
    """Write atomically. `kind` says what the file holds, such as "model"."""
    tensors: dict[str, np.ndarray] = {}
    outline = json.dumps(_flatten(bundle, "", tensors))
    header = {
        "format": f"eigendecode {kind}",
        "format_version": str(bundle.version),
        "outline": outline,
        "sha256": _digest(outline, tensors),
    }
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, metadata=header))


def read_bundle(path: str | os.PathLike[str], kind: str) -> Bundle:
    """Read what `write_bundle` wrote, refusing other, newer and damaged files."""
    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}. Check the path.")
    damaged = (
        f"{path} is cut off, damaged or not an eigendecode {kind}. Copy it again or remake it."
    )
    try:
        with safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != f"eigendecode {kind}":
                raise InputError(f"{path} is not an eigendecode {kind}. Check the path.")
            version = known_version(header["format_version"], path)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _digest(header["outline"], tensors):
            raise InputError(damaged)
    except (SafetensorError, KeyError, TypeError) as error:
        raise InputError(damaged) from error
    return replace(_rebuild(json.loads(header["outline"]), "", tensors), version=version)


def known_version(stated: object, path: str | os.PathLike[str]) -> int:
    """The format version that a file states, if a release up to this one wrote it."""
    if not str(stated).isdecimal() or int(str(stated)) < 1:
        raise InputError(f"{path} is damaged: no release writes format version {stated}.")
    if int(str(stated)) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {stated}, newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade eigendecode."
        )
    return int(str(stated))


def _flatten(bundle: Bundle, prefix: str, tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    for name, array in bundle.arrays.items():
        tensors[prefix + name] = np.asarray(array, order="C")
    parts = {
        name: _flatten(part, f"{prefix}{name}/", tensors) for name, part in bundle.parts.items()
    }
    return {"arrays": list(bundle.arrays), "meta": bundle.meta, "parts": parts}


def _rebuild(outline: dict[str, Any], prefix: str, tensors: dict[str, np.ndarray]) -> Bundle:
    return Bundle(
        {name: tensors[prefix + name] for name in outline["arrays"]},
        outline["meta"],
        {
            name: _rebuild(part, f"{prefix}{name}/", tensors)
            for name, part in outline["parts"].items()
        },
    )


def _digest(outline: str, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(outline.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name}{array.shape}{array.dtype.name}".encode())
        digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
    return digest.hexdigest()
