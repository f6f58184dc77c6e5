"""`foldkin embed`: sequences to vectors."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal

import polars as pl

from foldkin.encoders import Pooling, Precision
from foldkin.pipeline import DEFAULT_SHARD_TIMEOUT, Model, RunSettings
from foldkin.pipeline.delivery import deliver
from foldkin.pipeline.targets import ClassifierChoice, vector_target
from foldkin.sequences import Inputs


def embed(
    inputs: Inputs | None = None,
    *,
    output: str | PathLike[str] | None = None,
    model: Model | None = None,
    classifier: ClassifierChoice | None = None,
    pooling: Pooling | None = None,
    layers: Sequence[int] | None = None,
    store: str | PathLike[str] | None = None,
    release: str | None = None,
    precision: Precision | Literal["auto"] = "auto",
    workers: int | None = None,
    ray: str | None = None,
    shard_timeout: float = DEFAULT_SHARD_TIMEOUT,
    summary: str | PathLike[str] | None = None,
) -> pl.DataFrame | None:
    """Embed each sequence as one vector. Calling again after a failure resumes the work.

    Args:
        inputs: FASTA or Stockholm files, folders or URLs, or a mapping of id to sequence. Leave it
            out to use a stored `release`.
        output: a .parquet, .h5, .tsv or .csv file, or "-" for standard output. The rows stream to
            it in bounded memory, and nothing is returned.
        model: a hub id or a folder. ProtT5 by default; without `inputs`, the release's own.
        classifier: embed with the model, pooling and layers that this classifier needs.
        pooling: how residues become one vector; `mean` by default.
        layers: layers to pool, counted from 1; the last by default. Their vectors are joined end
            to end, in this order.
        store: a folder or s3:// address that keeps the work for later runs.
        release: the input's name in the store. By default one is made from its contents.
        precision: `auto` takes the fastest arithmetic that passes the fidelity gate.
        workers: how many processes embed. By default one a GPU, or one without GPUs.
        ray: the address of a Ray cluster to join, or "local" to run even one worker under Ray.
        shard_timeout: seconds after which a Ray worker that finishes no shard is replaced.
        summary: a file for the run's figures, as JSON.

    Returns:
        One row a record, in input order: `id`, `embedding`, `status`, `length`, `windowed`,
        `accession`, `range` and `family`. `frame["embedding"].to_numpy()` is a float32 matrix.
    """
    settings = RunSettings(store, release, precision, workers, ray, shard_timeout)
    target = vector_target(model, classifier, pooling, layers, settings if inputs is None else None)
    return deliver(inputs, target, settings, output, summary)
