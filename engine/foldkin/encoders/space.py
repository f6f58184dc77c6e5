"""An embedding space: everything but the layer that decides which vector a sequence gets."""

import base64
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Pooling = Literal["mean", "bos", "eos", "special"]

# Changing these, or how their vectors are packed, orphans every store and classifier.
FINGERPRINT_PEPTIDES = ("PROTEIN", "MKTAYIAKQRQISFVK", "GCHWDENLPSGCFY", "EEKLAALVAEILRRH")
_FINGERPRINT_CHANNELS = 32

# Rounding a model's weights to 16 bits moves its fingerprint by about a hundredth of the spread
# between the peptides; another checkpoint moves it by about the whole spread.
_TOLERANCE = 0.05


@dataclass(frozen=True)
class Space:
    """Vectors may be compared only if their spaces match and they come from the same layer."""

    model: str
    """A hub id or an absolute folder: where to find the weights, and no part of their identity."""
    architecture: str
    width: int
    depth: int
    pooling: Pooling
    residue_rule: str
    """What the model is fed for rare residues, such as `J>X`."""
    window: int
    """The longest sequence that is embedded whole, in residues."""
    overlap: int
    """The least number of residues that neighbouring windows of a longer sequence share."""
    probes: str
    """The weights' fingerprint, from `pack_fingerprint`."""

    def matches(self, other: "Space") -> bool:
        """Tell whether both have the same weights, to rounding, and the same pooling and rules."""
        if replace(other, model=self.model, probes=self.probes) != self:
            return False
        ours, theirs = unpack_fingerprint(self.probes), unpack_fingerprint(other.probes)
        # A model's vectors share a large common part, so the yardstick is what tells them apart.
        spread = min(np.linalg.norm(rows - rows.mean(axis=0)) for rows in (ours, theirs))
        return bool(np.linalg.norm(ours - theirs) <= _TOLERANCE * spread)

    def __str__(self) -> str:
        return f"{self.model} ({self.pooling} pooling, width {self.width})"


def pack_fingerprint(vectors: np.ndarray) -> str:
    """Pack the fp32, last-layer, mean-pooled vectors (4, width) of `FINGERPRINT_PEPTIDES`."""
    return base64.b64encode(vectors[:, :_FINGERPRINT_CHANNELS].astype("<f4").tobytes()).decode()


def unpack_fingerprint(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f4").reshape(len(FINGERPRINT_PEPTIDES), -1)
