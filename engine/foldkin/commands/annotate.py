"""`foldkin annotate`: sequences to superfamily calls."""

import logging
from os import PathLike
from typing import Literal

import polars as pl

from foldkin.classification import DEFAULT_MAX_ERROR, read_names
from foldkin.encoders import Precision
from foldkin.pipeline import DEFAULT_SHARD_TIMEOUT, Model, RunSettings
from foldkin.pipeline.delivery import deliver
from foldkin.pipeline.targets import ClassifierChoice, call_target
from foldkin.sequences import Inputs

logger = logging.getLogger(__name__)


def annotate(
    inputs: Inputs | None = None,
    *,
    output: str | PathLike[str] | None = None,
    classifier: ClassifierChoice | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    unknown_share: float | None = None,
    min_probability: float | None = None,
    names: str | PathLike[str] | None = None,
    model: Model | None = None,
    store: str | PathLike[str] | None = None,
    release: str | None = None,
    precision: Precision | Literal["auto"] = "auto",
    workers: int | None = None,
    ray: str | None = None,
    shard_timeout: float = DEFAULT_SHARD_TIMEOUT,
    summary: str | PathLike[str] | None = None,
) -> pl.DataFrame | None:
    """Call each domain's superfamily. The arguments not listed here are those of `embed`.

    Args:
        output: a .tsv, .csv or .parquet file, or "-" for standard output. The rows stream to it
            in bounded memory, and nothing is returned.
        classifier: a bundled name or a file. `cath-esm2-35m` by default; without `inputs`, the one
            that the release was annotated with.
        max_error: the error rate to allow among accepted calls.
        unknown_share: the share of the input taken to be of superfamilies that the classifier
            does not know. By default 0.3, or more if this input or an earlier release shows it.
        min_probability: for an uncalibrated classifier, accept calls above this probability.
        names: CATH's names file, which adds a `name` column.
        model: where the classifier's model is, if not where it was at training. It is loaded only
            if there is something to embed, and other weights are refused.

    Returns:
        One row a record, in input order: `id`, `superfamily`, `probability`, `expected_error`,
        `accepted`, `status`, `sure_label`, `nearest`, `nearest_similarity`, `length`, `windowed`,
        `accession`, `range` and `family`.
    """
    settings = RunSettings(store, release, precision, workers, ray, shard_timeout)
    stored = settings if inputs is None else None
    target = call_target(classifier, model, max_error, unknown_share, min_probability, stored)
    assert target.classifier and target.calls
    if refusal := target.classifier.judge(target.calls.rule).refusal:
        logger.warning("%s", refusal)
    if names is None:
        return deliver(inputs, target, settings, output, summary)
    name = pl.col("superfamily").replace_strict(
        read_names(names), default=None, return_dtype=pl.String
    )
    return deliver(
        inputs, target, settings, output, summary, lambda calls: calls.with_columns(name=name)
    )
