"""`foldkin train`: labelled domains to a calibrated classifier."""

import logging
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import PurePath
from typing import Literal

import numpy as np
import polars as pl

from foldkin.classification import (
    DEFAULT_MAX_ERROR,
    DEFAULT_UNKNOWN_SHARE,
    Classifier,
    ClassifierMetadata,
)
from foldkin.classification.artefact import Provenance
from foldkin.classification.labelled import describe, read_labelled
from foldkin.classification.training import Examples, fit_classifier
from foldkin.encoders import DEFAULT_MODEL, Pooling, Precision
from foldkin.errors import InputError, RunError
from foldkin.pipeline import DEFAULT_SHARD_TIMEOUT, Model, Run, RunSettings, Target, open_run
from foldkin.pipeline.delivery import check_outputs
from foldkin.sequences import Inputs, LabelTable, place_of
from foldkin.storage import check_output, display_name, open_output

logger = logging.getLogger(__name__)


def train(
    inputs: Inputs,
    *,
    validation: Inputs,
    output: str | PathLike[str] | None = None,
    labels: LabelTable | None = None,
    name: str | None = None,
    model: Model = DEFAULT_MODEL,
    pooling: Pooling = "mean",
    layers: Sequence[int] | None = None,
    seed: int = 0,
    store: str | PathLike[str] | None = None,
    release: str | None = None,
    precision: Precision | Literal["auto"] = "auto",
    workers: int | None = None,
    ray: str | None = None,
    shard_timeout: float = DEFAULT_SHARD_TIMEOUT,
    summary: str | PathLike[str] | None = None,
) -> Classifier:
    """Train a classifier and calibrate it. The arguments not listed here are those of `embed`.

    The sequences and their vectors are held in memory.

    Args:
        inputs: the domains to learn from, each labelled by its header's second word.
        validation: labelled domains as remote from `inputs` as real queries will be. The error
            rates come from them. Those whose label `inputs` lacks stand for unknown superfamilies.
        output: the classifier file to write.
        labels: a table or a mapping from id to label, in place of the headers' labels.
        name: what summaries and stores call the classifier; by default, after its file.
        seed: for the withheld labels and the order of the training examples.
    """
    settings = RunSettings(store, release, precision, workers, ray, shard_timeout)
    target = Target(model, pooling, None if layers is None else tuple(layers))
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be from 0 to 2^63 - 1, not {seed}.")
    table = None if isinstance(labels, Mapping) else labels
    check_outputs([inputs, validation, table], [output], summary)
    if output is not None:
        check_output(output)
    fitted, held_out = read_labelled(inputs, validation, labels)

    # Keyed by digest, since the two sets may use the same ids.
    both = pl.concat([fitted, held_out])
    sequences = dict(zip(both["digest"].bin.encode("hex"), both["sequence"], strict=True))
    # Fitting is inside the run, so that the vectors outlive an interruption without a store too.
    with open_run(sequences, target, settings) as run:
        vectors = _read_vectors(run, both)
        metadata = ClassifierMetadata(
            name=name or PurePath(display_name(output or "classifier")).stem,
            space=run.space,
            layers=run.job.layers,
            labels=tuple(sorted(set(fitted["label"]))),
            head="cosine",
            provenance=Provenance(
                foldkin_version=version("foldkin"),
                seed=seed,
                precisions=tuple(run.summary.precisions),
                training=describe(fitted),
                validation=describe(held_out),
            ),
        )
        classifier = fit_classifier(
            metadata,
            Examples.of(vectors[: fitted.height], fitted["label"], metadata.labels),
            Examples.of(vectors[fitted.height :], held_out["label"], metadata.labels),
            seed=seed,
        )
        if output is not None:
            with open_output(output) as file:
                file.write(classifier.to_bytes())
        if summary is not None:
            run.summary.classifier = classifier.name
            run.summary.write(summary)
    if refusal := classifier.explain_refusal(
        DEFAULT_MAX_ERROR, unknown_share=DEFAULT_UNKNOWN_SHARE
    ):
        logger.warning("%s", refusal)
    return classifier


def _read_vectors(run: Run, domains: pl.DataFrame) -> np.ndarray:
    rows = pl.concat(batch.select("embedding", "status") for batch in run.rows())
    failed = domains.with_columns(rows["status"]).filter(pl.col("status") != "ok")
    if failed.height:
        raise RunError(
            f"{failed['id'][0]!r} ({place_of(failed)}) has no vector: {failed['status'][0]}. "
            f"Sequences without one: {failed.height:,}. Run this command again, or remove them."
        )
    return rows["embedding"].to_numpy()
