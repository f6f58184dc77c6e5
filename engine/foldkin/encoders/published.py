"""The published vectors of `PROTEIN`, which tell the ProtT5 checkpoints apart."""

from typing import NamedTuple

import numpy as np

from foldkin.errors import RunError


class Published(NamedTuple):
    """Of the last layer's mean, from the reference embeddings of the bio_embeddings project."""

    start: tuple[float, ...]
    norm: float

    def starts(self, vector: np.ndarray) -> bool:
        # Ten times what fp16 weights should cost, and a sixth of the gap between U50 and BFD.
        return np.allclose(vector[: len(self.start)], self.start, rtol=0, atol=0.01)


U50 = Published((0.25199, -0.10330, -0.09604, -0.17194), 3.4735)
BFD = Published((0.31474, -0.10064, -0.04856, -0.17969), 4.9319)
_BY_HUB_ID = {
    "rostlab/prot_t5_xl_half_uniref50-enc": U50,
    "rostlab/prot_t5_xl_uniref50": U50,
    "rostlab/prot_t5_xl_bfd": BFD,
}


def published_for(model: str) -> Published | None:
    return _BY_HUB_ID.get(model.lower())


def check_published_vector(model: str, vector: np.ndarray) -> None:
    """Refuse a known ProtT5 whose mean vector of PROTEIN is not the published one."""
    expected, norm = published_for(model), float(np.linalg.norm(vector))
    if expected and not (expected.starts(vector) and abs(norm / expected.norm - 1) <= 0.02):
        found = tuple(round(float(value), 5) for value in vector[: len(expected.start)])
        raise RunError(
            f"model {model} does not give its published vector for PROTEIN: expected "
            f"{expected.start} with norm {expected.norm}, found {found} with norm {norm:.4f}. "
            f"Run `hf cache rm model/{model}` to download it again; if that does not help, "
            "report it to foldkin's maintainers"
        )
