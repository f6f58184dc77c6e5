"""A classifier: a head, a confidence and calibration evidence, bound to one embedding space."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from foldkin.classification import artefact
from foldkin.classification.artefact import ClassifierMetadata
from foldkin.classification.calibration import Calibration, Evidence
from foldkin.classification.head import CosineHead
from foldkin.encoders.space import Space

OTHER = "other"
"""The label of domains that belong to none of the other labels. It is never accepted."""

_BUNDLED = Path(__file__).with_name("bundled")


class Classifier:
    def __init__(
        self,
        metadata: ClassifierMetadata,
        head: CosineHead,
        confidence: np.ndarray,
        evidence: Evidence,
    ) -> None:
        self.metadata, self.head = metadata, head
        self.confidence, self.evidence = confidence, evidence
        self.name, self.space = metadata.name, metadata.space
        self.layers, self.labels = metadata.layers, metadata.labels

    @classmethod
    def from_prototypes(
        cls,
        prototypes: np.ndarray,
        labels: Sequence[str],
        *,
        name: str,
        space: Space,
        layers: Sequence[int],
        evidence: Evidence | None = None,
    ) -> Self:
        metadata = ClassifierMetadata(
            name=name, space=space, layers=tuple(layers), labels=tuple(labels), head="cosine"
        )
        width = prototypes.shape[1]
        head = CosineHead(np.zeros(width, np.float32), np.ones(width, np.float32), prototypes)
        nothing = np.empty(0, np.float32)
        evidence = evidence or Evidence(nothing, nothing, nothing)
        return cls(metadata, head, np.array([1.0, 0, 0]), evidence)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()[:32]

    def predict(self, vectors: Mapping[int, np.ndarray], *, unknown_share: float) -> pl.DataFrame:
        calibration = Calibration(self.evidence, unknown_share)
        best, measures = self.head.pick([vectors[layer] for layer in self.layers])
        scores = measures @ self.confidence[:-1] + self.confidence[-1]
        return pl.DataFrame(
            {
                "superfamily": pl.Series(self.labels).gather(best),
                "probability": calibration.probability(scores),
                "expected_error": calibration.expected_error(scores),
            }
        )

    def error_bound(self, max_error: float, *, unknown_share: float) -> float | None:
        return Calibration(self.evidence, unknown_share).error_bound(max_error)

    def explain_refusal(self, max_error: float, *, unknown_share: float) -> str | None:
        if self.error_bound(max_error, unknown_share=unknown_share) is not None:
            return None
        return f"{self.name} has too little evidence to promise an error rate of {max_error}"

    def to_bytes(self) -> bytes:
        arrays = {
            f"{prefix}.{field.name}": getattr(part, field.name)
            for prefix, part in (("head", self.head), ("evidence", self.evidence))
            for field in fields(part)
        }
        return artefact.pack(self.metadata, {**arrays, "confidence": self.confidence})

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "the data") -> Self:
        metadata, arrays = artefact.unpack(data, source)
        head = CosineHead(*(arrays[f"head.{field.name}"] for field in fields(CosineHead)))
        evidence = Evidence(*(arrays[f"evidence.{field.name}"] for field in fields(Evidence)))
        return cls(metadata, head, arrays["confidence"], evidence)


def load_classifier(name_or_path: str | PathLike[str]) -> Classifier:
    from foldkin import storage

    bundled = {path.stem: path for path in _BUNDLED.glob("*.safetensors")}
    with storage.open_input(bundled.get(fspath(name_or_path), name_or_path)) as file:
        return Classifier.from_bytes(file.read(), storage.display_name(name_or_path))
