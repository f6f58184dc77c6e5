"""The space of CATHe's network. It fits ProtT5-U50's vectors too, and means nothing on them."""

import logging

import numpy as np

from foldkin.encoders import Space
from foldkin.encoders.space import FINGERPRINT_PEPTIDES, _unpack_fingerprint
from foldkin.errors import InputError

logger = logging.getLogger(__name__)

CATHE_MODEL = "Rostlab/prot_t5_xl_bfd"
# A sixth of the gap between the two models' published values.
_TOLERANCE = 0.01


def check_model_name(model: str) -> None:
    """Refuse ProtT5-U50 by its hub id, before gigabytes are downloaded."""
    from foldkin.encoders.t5 import _PUBLISHED, _U50

    if _PUBLISHED.get(model.lower()) == _U50:
        raise _is_u50(model)


def check_space(space: Space, inputs: int, source: str) -> None:
    """Refuse another width, and ProtT5-U50 under any name. Warn of any other model but BFD."""
    from foldkin.encoders.t5 import _BFD, _U50

    if space.width != inputs:
        raise InputError(
            f"{source} takes vectors of {inputs} numbers, and {space.model} gives {space.width}. "
            f"Give the --model that it was trained on, which for CATHe is {CATHE_MODEL}."
        )
    vector = _unpack_fingerprint(space.probes)[FINGERPRINT_PEPTIDES.index("PROTEIN")]
    is_u50, is_bfd = (
        np.allclose(vector[: len(start)], start, rtol=0, atol=_TOLERANCE)
        for start, _ in (_U50, _BFD)
    )
    if is_u50:
        raise _is_u50(space.model)
    if not is_bfd:
        logger.warning(
            "%s is not ProtT5-BFD, which CATHe was trained on. The calls will mean nothing, "
            "unless %s is a network of your own, trained on this model's vectors.",
            space.model,
            source,
        )


def _is_u50(model: str) -> InputError:
    return InputError(
        f"{model} is ProtT5-U50, and CATHe was trained on ProtT5-BFD, whose vectors differ. "
        f"Leave out --model, or give a folder that holds {CATHE_MODEL}."
    )
