"""The space of CATHe's network. It fits ProtT5-U50's vectors too, and means nothing on them."""

import logging

from foldkin.encoders import Space
from foldkin.encoders.published import BFD, U50, published_for
from foldkin.encoders.space import FINGERPRINT_PEPTIDES, unpack_fingerprint
from foldkin.errors import InputError

logger = logging.getLogger(__name__)

CATHE_MODEL = "Rostlab/prot_t5_xl_bfd"


def check_model_name(model: str) -> None:
    """Refuse ProtT5-U50 by its hub id, before gigabytes are downloaded."""
    if published_for(model) == U50:
        raise _is_u50(model)


def check_space(space: Space, inputs: int, source: str) -> None:
    """Refuse another width, and ProtT5-U50 under any name. Warn of any other model but BFD."""
    if space.width != inputs:
        raise InputError(
            f"{source} takes vectors of {inputs} numbers, and {space.model} gives {space.width}. "
            f"Give the --model that it was trained on, which for CATHe is {CATHE_MODEL}."
        )
    vector = unpack_fingerprint(space.probes)[FINGERPRINT_PEPTIDES.index("PROTEIN")]
    if U50.starts(vector):
        raise _is_u50(space.model)
    if not BFD.starts(vector):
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
