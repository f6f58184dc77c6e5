"""The classifier file: safetensors arrays, with JSON metadata under the key `foldkin`.

Every released format version must keep opening. A change that older readers would misread, such
as a new kind of head, raises `FORMAT_VERSION`.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError

from foldkin.encoders import Precision, Space
from foldkin.errors import InputError

FORMAT_VERSION = 1

Recipe = Literal["cosine", "network", "logistic"]
Parts = dict[str, dict[str, np.ndarray]]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Dataset(_Record):
    """Labelled domains that went into a classifier."""

    files: tuple[str, ...]
    """File names, without their folders."""
    domains: int
    """Distinct sequences."""
    labels: int
    sha256: str
    """Of the sorted sequence digests with their labels: equal for equal data in any file format."""


class Provenance(_Record):
    """How a classifier was made."""

    foldkin_version: str
    recipe: Recipe
    cross_fitted: bool
    """Whether the head was fitted on the validation set too, and calibrated through folds."""
    seed: int
    precisions: tuple[Precision, ...]
    """The arithmetic that made the vectors."""
    training: Dataset
    validation: Dataset


class ClassifierMetadata(_Record):
    """Everything in a classifier file but its arrays."""

    format_version: int = FORMAT_VERSION
    name: str
    space: Space
    layers: tuple[int, ...] = Field(min_length=1)
    """The head reads these layers' vectors, joined in this order."""
    labels: tuple[str, ...] = Field(min_length=2)
    head: Literal["cosine", "network"]
    """The kind of head, which gives the arrays `head.*` their meaning."""
    provenance: Provenance | None = None
    """Absent from a classifier that was not trained by foldkin."""
    imported_from: str | None = None
    """The name and SHA-256 of the file that another tool wrote."""
    calibrated_on: Dataset | None = None
    """The data of `foldkin calibrate`, whose evidence replaced any from training."""


def pack(
    metadata: ClassifierMetadata, parts: Mapping[str, Mapping[str, np.ndarray | None]]
) -> bytes:
    """Return the file's bytes, the same for the same arguments. Arrays are named `part.name`."""
    arrays = {
        f"{part}.{name}": np.ascontiguousarray(array)
        for part, members in parts.items()
        for name, array in members.items()
        if array is not None
    }
    fields = metadata.model_dump(mode="json")
    # One key only: safetensors writes several in no fixed order.
    text = json.dumps({"metadata": fields, "sha256": _checksum(fields, arrays)})
    return safetensors.numpy.save(arrays, metadata={"foldkin": text})


def unpack(data: bytes, source: str) -> tuple[ClassifierMetadata, Parts]:
    """Check and open a file's bytes. `source` names the file in errors."""
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        envelope = json.loads(header["__metadata__"]["foldkin"])
        fields = envelope["metadata"]
        is_newer = fields["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{source} is not a foldkin classifier, or its start is damaged. "
            "Give a file that `foldkin train` wrote."
        ) from error
    if is_newer:
        raise InputError(
            f"{source} has classifier format {fields['format_version']}, and this foldkin reads "
            f"formats up to {FORMAT_VERSION}. Upgrade foldkin."
        )
    damaged = f"the classifier {source} is damaged or cut short. Copy it again."
    try:
        arrays = safetensors.numpy.load(data)
    except (SafetensorError, KeyError) as error:
        raise InputError(damaged) from error
    if envelope.get("sha256") != _checksum(fields, arrays):
        raise InputError(damaged)
    parts: Parts = {}
    for key, array in arrays.items():
        part, name = key.split(".")
        parts.setdefault(part, {})[name] = array
    return ClassifierMetadata.model_validate(fields), parts


def _checksum(fields: object, arrays: Mapping[str, np.ndarray]) -> str:
    checksum = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        checksum.update(f"{name} {array.dtype.str} {array.shape}".encode())
        checksum.update(array.tobytes())
    return checksum.hexdigest()
