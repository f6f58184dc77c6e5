"""`foldkin import embeddings`: vectors that were made elsewhere, into a store."""

import logging
from collections.abc import Sequence
from os import PathLike

import polars as pl

from foldkin.encoders import Pooling
from foldkin.errors import FoldkinError, InputError
from foldkin.importing import open_vectors
from foldkin.pipeline import Model, RunSettings, open_run
from foldkin.pipeline.importing import Import
from foldkin.pipeline.models import ModelHandle
from foldkin.pipeline.targets import ClassifierChoice, vector_target
from foldkin.sequences import Inputs

logger = logging.getLogger(__name__)

_COUNTS = ("records", "rejected", "unique", "imported", "reused", "missing", "unused", "checked")
IMPORT_SCHEMA = pl.Schema(
    {
        "release": pl.String,
        **dict.fromkeys(_COUNTS, pl.Int64),
        "distance": pl.Float64,
        "precision": pl.String,
    }
)


def import_embeddings(
    file: str | PathLike[str],
    *,
    store: str | PathLike[str],
    sequences: Inputs | None = None,
    release: str | None = None,
    model: Model | None = None,
    classifier: ClassifierChoice | None = None,
    pooling: Pooling | None = None,
    layers: Sequence[int] | None = None,
    unchecked: bool = False,
) -> pl.DataFrame:
    """Put a file's vectors in a store, where later runs find them in place of embedding.

    `model`, `classifier`, `pooling` and `layers` say which vectors they are, as for `embed`. The
    model embeds a sample again, and a file that does not agree is refused. Memory is that of the
    file's names and one shard. Calling again after a failure resumes the work.

    Args:
        file: HDF5 or npz with an array an id, or a .h5 or .parquet file that `embed` wrote.
        sequences: what was embedded. Leave it out to use a stored `release`.
        unchecked: load no model, and take the vectors to be of `classifier`'s space. Every later
            run that could use them warns of it.

    Returns:
        One row: `release`; its `records`, `rejected` records and `unique` sequences, which were
        `imported`, `reused` or are `missing`; the file's `unused` vectors; how many were `checked`,
        their largest relative `distance` from the model's, and the `precision` recorded.
    """
    if unchecked and classifier is None:
        raise InputError("--unchecked loads no model, so the space must come from --classifier.")
    if sequences is None and release is None:
        raise InputError(
            "a store keeps vectors by sequence, and the file has only their names. "
            "Give the --sequences that were embedded, or the --release that holds them."
        )
    settings = RunSettings(store, release, workers=1)
    stored = settings if sequences is None else None
    target = vector_target(model, classifier, pooling, layers, stored)
    with open_vectors(file) as vectors, open_run(sequences, target, settings) as run:
        handle = ModelHandle.of(target.model, run.store.files.run)
        arrival = Import(run.store, run.job, vectors, handle)
        if unchecked:
            verdict = arrival.vouch()
            logger.warning("Nothing checks that these are vectors of %s.", run.space)
        else:
            _load(handle)
            verdict = arrival.check()
        imported, missing = arrival.write(), arrival.finish()
        if len(missing):
            logger.warning(
                "Sequences without a vector: %d, first %r. A later run embeds them.",
                len(missing),
                arrival.id_of(missing[0]),
            )
        if arrival.unused:
            logger.warning("Vectors that belong to no usable record: %d.", arrival.unused)
        kept = run.store.release(run.job.release)
    row = {
        "release": kept.name,
        "records": kept.records,
        "rejected": kept.rejected,
        "unique": kept.unique,
        "imported": imported,
        "reused": kept.unique - imported - len(missing),
        "missing": len(missing),
        "unused": arrival.unused,
        **vars(verdict),
    }
    return pl.from_dicts([row], IMPORT_SCHEMA)


def _load(model: ModelHandle) -> None:
    try:
        model.encoder()
    except FoldkinError as error:
        raise type(error)(
            f"the model is needed to check the vectors (--unchecked does without): {error}"
        ) from error
