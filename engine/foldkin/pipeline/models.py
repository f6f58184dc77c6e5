"""A run's model, loaded at most once in each process."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from foldkin.encoders import Encoder, Pooling, Space, load_encoder


class ModelLoader(Protocol):
    """Your own encoder, in place of a hub id or a folder. It is pickled and sent to each worker."""

    def __call__(self) -> Encoder: ...


Model = str | os.PathLike[str] | ModelLoader

_encoders: dict[str, Encoder] = {}


@dataclass(frozen=True)
class ModelHandle:
    """Stands for the same model in the driver and in every worker of one run."""

    model: str | ModelLoader
    run: str

    @classmethod
    def of(cls, model: Model, run: str) -> "ModelHandle":
        if callable(model):
            return cls(model, run)
        # Workers have other working directories.
        folder = Path(os.path.expanduser(model))  # noqa: PTH111  (Path's raises on an unknown user)
        return cls(str(folder.resolve()) if folder.is_dir() else os.fspath(model), run)

    def encoder(self) -> Encoder:
        if self.run not in _encoders:
            _encoders[self.run] = self.model() if callable(self.model) else load_encoder(self.model)
        return _encoders[self.run]

    def space(self, pooling: Pooling) -> Space:
        return self.encoder().space(pooling)


def unload_model(run: str) -> None:
    _encoders.pop(run, None)
