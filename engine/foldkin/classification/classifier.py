"""A classifier: a head, a confidence and calibration evidence, bound to one embedding space."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from os import PathLike, fspath
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from foldkin.classification import artefact
from foldkin.classification.artefact import ClassifierMetadata
from foldkin.classification.calibration import Calibration, Evidence
from foldkin.classification.confidence import Confidence
from foldkin.classification.head import CosineHead
from foldkin.encoders import Space
from foldkin.errors import InputError
from foldkin.storage import display_name, open_input

OTHER = "other"
"""The label of domains that belong to none of the other labels. It is never accepted."""

_BUNDLED = Path(__file__).with_name("bundled")


class Classifier:
    """Calls labels from vectors. Always made from a file's bytes, whose digest is its `id`."""

    def __init__(self, data: bytes, source: str) -> None:
        self.metadata, parts = artefact.unpack(data, source)
        self.head = CosineHead(**parts["head"])
        self.confidence = Confidence(**parts["confidence"])
        self.evidence = Evidence(**parts["evidence"])
        self.name, self.space = self.metadata.name, self.metadata.space
        self.layers, self.labels = self.metadata.layers, self.metadata.labels
        self.id = hashlib.sha256(data).hexdigest()[:32]
        self._data = data
        self._calibrations: dict[float, Calibration] = {}

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "in memory") -> Self:
        """Open the contents of a classifier file. `source` names it in errors."""
        return cls(data, source)

    @classmethod
    def from_parts(
        cls,
        metadata: ClassifierMetadata,
        head: CosineHead,
        confidence: Confidence,
        evidence: Evidence,
    ) -> Self:
        parts = {
            name: {field.name: getattr(part, field.name) for field in fields(part)}
            for name, part in (("head", head), ("confidence", confidence), ("evidence", evidence))
        }
        return cls.from_bytes(artefact.pack(metadata, parts))

    @classmethod
    def from_prototypes(
        cls,
        prototypes: np.ndarray,
        labels: Sequence[str],
        *,
        name: str,
        space: Space,
        layers: Sequence[int],
        evidence: Evidence,
    ) -> Self:
        """Make a classifier without training, from one vector a label (layers joined end to end).

        A call's score, which `evidence` must be in terms of, is its cosine with the prototype.
        """
        expected = (len(labels), space.width * len(layers))
        if prototypes.shape != expected:
            raise InputError(f"expected prototypes of shape {expected}, not {prototypes.shape}.")
        metadata = ClassifierMetadata(
            name=name, space=space, layers=tuple(layers), labels=tuple(labels), head="cosine"
        )
        confidence = Confidence(np.array([1, 0], np.float32), barred_offsets(labels))
        return cls.from_parts(metadata, CosineHead(prototypes), confidence, evidence)

    def to_bytes(self) -> bytes:
        return self._data

    def predict(self, vectors: Mapping[int, np.ndarray], *, unknown_share: float) -> pl.DataFrame:
        """Call each row, in order. Memory beyond the result does not grow with the rows.

        Args:
            vectors: for each of `layers`, a float16 or float32 matrix (rows, width) in `space`.
            unknown_share: the share of the input taken to be of labels that the classifier lacks.

        Returns:
            `superfamily`, the best guess; `probability`, the chance that it is right; and
            `expected_error`, the error rate among all calls at least as confident.
        """
        calibration = self._calibration(unknown_share)
        shapes = {layer: matrix.shape for layer, matrix in vectors.items()}
        expected = (*shapes.get(self.layers[0], (0,))[:1], self.space.width)
        if any(shapes.get(layer) != expected for layer in self.layers):
            raise InputError(
                f"{self.name} needs a matrix of {self.space.width} columns for each of the layers "
                f"{self.layers}, with equally many rows, and was given {shapes}."
            )
        classes, cosines = self.head.pick([vectors[layer] for layer in self.layers])
        scores = self.confidence.score(classes, cosines)
        return pl.DataFrame(
            {
                "superfamily": pl.Series(self.labels).gather(classes),
                "probability": calibration.probability(scores),
                "expected_error": calibration.expected_error(scores),
            }
        )

    def error_bound(self, max_error: float, *, unknown_share: float) -> float | None:
        """A 95% upper bound on the error among accepted calls; None if none can be accepted."""
        return self._calibration(unknown_share).error_bound(max_error)

    def explain_refusal(self, max_error: float, *, unknown_share: float) -> str | None:
        """Say why no call at all can be accepted at this rate, or return None if some can."""
        calibration = self._calibration(unknown_share)
        if calibration.error_bound(max_error) is not None:
            return None
        start = f"{self.name} can accept no call at an error rate of {max_error:g}"
        if unknown_share and not len(self.evidence.unknown):
            return (
                f"{start}: it was calibrated on no domain of an unknown superfamily. Train it with "
                "some in --validation, or give --unknown-share 0 if the input holds none."
            )
        return (
            f"{start}: with {unknown_share:.0%} of the input unknown, the lowest rate that its "
            f"calibration supports is {calibration.lowest_error:.3g}. Give a --max-error above "
            "that, or train with more validation domains and more labels."
        )

    def _calibration(self, unknown_share: float) -> Calibration:
        if unknown_share not in self._calibrations:
            self._calibrations[unknown_share] = Calibration(self.evidence, unknown_share)
        return self._calibrations[unknown_share]


def barred_offsets(labels: Sequence[str]) -> np.ndarray:
    """Confidence offsets that bar `other`, and leave the rest alone."""
    return np.array([-np.inf if label == OTHER else 0 for label in labels], np.float32)


def load_classifier(name_or_path: str | PathLike[str]) -> Classifier:
    """Open a bundled classifier by name, or a file on disk, on S3 or on the web."""
    bundled = {path.stem: path for path in _BUNDLED.glob("*.safetensors")}
    try:
        with open_input(bundled.get(fspath(name_or_path), name_or_path)) as file:
            data = file.read()
    except InputError as error:
        raise InputError(
            f"{str(error).rstrip('.')}. A classifier is a file from `foldkin train`, or a bundled "
            f"name: {', '.join(sorted(bundled))}."
        ) from error
    return Classifier.from_bytes(data, display_name(name_or_path))
