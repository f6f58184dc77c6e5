"""`foldkin evaluate`: a classifier's accuracy and error rates on labelled domains."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Literal

import numpy as np
import polars as pl

from foldkin.classification import DEFAULT_MAX_ERROR, Classifier
from foldkin.encoders import Precision
from foldkin.errors import InputError, RunError
from foldkin.evaluation import (
    SCHEMAS,
    Evaluation,
    blast_labels,
    length_labels,
    nearest_labels,
    random_labels,
    read_domains,
    tabulate,
    training_domains,
)
from foldkin.homology import BLAST
from foldkin.pipeline import DEFAULT_SHARD_TIMEOUT, Model, Run, RunSettings, open_run
from foldkin.pipeline.classifying import CALL_SCHEMA, accepted
from foldkin.pipeline.delivery import check_outputs
from foldkin.pipeline.targets import ClassifierChoice, call_target
from foldkin.sequences import Inputs, LabelTable
from foldkin.storage import open_folder
from foldkin.tables import check_table_output, write_table

logger = logging.getLogger(__name__)


def evaluate(
    inputs: Inputs,
    *,
    classifier: ClassifierChoice | None = None,
    labels: LabelTable | None = None,
    baselines: bool = False,
    train: Inputs | None = None,
    output: str | PathLike[str] | None = None,
    details: str | PathLike[str] | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    unknown_share: float | None = None,
    seed: int = 0,
    model: Model | None = None,
    store: str | PathLike[str] | None = None,
    release: str | None = None,
    precision: Precision | Literal["auto"] = "auto",
    workers: int | None = None,
    ray: str | None = None,
    shard_timeout: float = DEFAULT_SHARD_TIMEOUT,
    summary: str | PathLike[str] | None = None,
) -> Evaluation:
    """Score a classifier on labelled domains. Arguments not listed here are those of `annotate`.

    The sequences and the tested domains' vectors are held in memory.

    Args:
        inputs: the domains to test on, each labelled by its header. Those with a label that the
            classifier lacks count only where a call on them is accepted, as errors.
        labels: a table or a mapping from id to label, for `inputs` and `train`.
        baselines: also score nearest neighbour, BLAST's best hit, sequence length and chance.
            This needs BLAST+, and embeds `train`.
        train: the classifier's training set. It gives each label's size, and the baselines learn
            from it.
        output: a .tsv, .csv or .parquet file for the table of methods, or "-" for standard output.
        details: a folder or s3:// prefix, which gets each table as NAME.tsv.
        max_error: decides `accepted`, and is checked beside 0.005, 0.01 and 0.05.
        seed: for the bootstrap and the baselines.
    """
    settings = RunSettings(store, release, precision, workers, ray, shard_timeout)
    if baselines and train is None:
        raise InputError("--baselines learn from the classifier's training set. Give --train too.")
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be from 0 to 2^63 - 1, not {seed}.")
    if baselines:
        BLAST.check()
    target = call_target(classifier, model, max_error, unknown_share, None)
    loaded, calling = target.classifier, target.calls
    assert loaded is not None and calling is not None
    share = calling.unknown_share
    files = {} if details is None else _detail_files(details)
    check_table_output(output)
    check_outputs([inputs, train, labels], [output, *files.values()], summary)

    records = read_domains(inputs, labels, loaded.labels).with_row_index("record")
    tested = records.filter(status="ok")
    known = tested.filter("known")
    _describe(tested, known, loaded)
    training = None
    if train is not None:
        training = training_domains(read_domains(train, labels, loaded.labels), tested)
    taught = training if baselines and known.height else None

    embedded = tested if taught is None else pl.concat([tested, taught], how="diagonal")
    sequences = {str(number): sequence for number, sequence in enumerate(embedded["sequence"])}
    # All is inside the run, so that the vectors outlive an interruption without a store too.
    with open_run(sequences, replace(target, classifier=None, calls=None), settings) as run:
        vectors, rest = _take(_read_vectors(run, embedded["id"]), tested.height)
        layers = dict(zip(loaded.layers, np.hsplit(vectors, len(loaded.layers)), strict=True))
        called = loaded.predict(layers, unknown_share=share).select(CALL_SCHEMA.names())
        calls = _with_rows(records.drop("length"), tested["record"], called)
        if taught is not None:
            guesses = _baselines(known, vectors[tested["known"].to_numpy()], taught, rest, seed)
            calls = _with_rows(calls, known["record"], guesses)
        for _ in rest:  # The run's summary is complete only then.
            pass
        result = tabulate(
            calls.with_columns(accepted(calling)),
            None if training is None else training["label"],
            loaded,
            max_error=max_error,
            unknown_share=share,
            seed=seed,
        )
        for name, file in files.items():
            write_table([getattr(result, name)], file)
        if output is not None:
            write_table([result.methods], output)
        if summary is not None:
            run.summary.classifier = loaded.name
            run.summary.write(summary)
    _report(result.promise)
    return result


def _detail_files(details: str | PathLike[str]) -> dict[str, str]:
    if details == "":
        raise InputError("--details is empty. Give a folder or an s3:// address.")
    folder = open_folder(details)
    folder.write(".probe", b"")
    folder.delete([".probe"])
    return {name: f"{folder.uri}/{name}.tsv" for name in SCHEMAS}


def _describe(tested: pl.DataFrame, known: pl.DataFrame, classifier: Classifier) -> None:
    if known.height:
        counts = f"{known.height:,} of {tested.height:,}"
        logger.info("Domains with a label that %s has: %s.", classifier.name, counts)
    else:
        logger.warning(
            "No domain has a label that %s has, so there is no accuracy: the first has %r, and its "
            "labels are like %r. A label is the header's second word, unless --labels gives it.",
            classifier.name,
            tested["label"][0],
            classifier.labels[0],
        )


def _read_vectors(run: Run, ids: pl.Series) -> Iterator[np.ndarray]:
    for batch in run.rows():
        failed = batch.filter(pl.col("status") != "ok")
        if failed.height:
            raise RunError(
                f"{ids[int(failed['id'][0])]!r} has no vector: it {failed['status'][0]}. "
                "Run the same command again, or remove it."
            )
        yield batch["embedding"].to_numpy()


def _take(batches: Iterator[np.ndarray], rows: int) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """The first rows as one array, and the others still in batches."""
    held = [next(batches)]
    while sum(map(len, held)) < rows:
        held.append(next(batches))
    first, more = np.split(np.concatenate(held), [rows])
    return first, chain([more], batches)


def _with_rows(records: pl.DataFrame, numbers: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return records.join(rows.with_columns(numbers), on="record", how="left", maintain_order="left")


def _baselines(
    queries: pl.DataFrame,
    vectors: np.ndarray,
    training: pl.DataFrame,
    training_vectors: Iterator[np.ndarray],
    seed: int,
) -> pl.DataFrame:
    nearest = nearest_labels(vectors, training_vectors, training["label"])
    logger.info("Searching the training set with BLAST.")
    hits = blast_labels(queries["sequence"], training)
    logger.info("Fitting the network on sequence lengths.")
    return pl.DataFrame(
        {
            "nearest_neighbour": nearest,
            "blast": hits,
            "length": length_labels(queries["length"], training, seed=seed),
            "random": random_labels(queries.height, training["label"], seed=seed),
        }
    )


def _report(promise: pl.DataFrame) -> None:
    for row in promise.iter_rows(named=True):
        text = "At an error rate of {max_error:g}: {accepted:,} accepted ({coverage:.1%})"
        if row["accepted"]:
            text += ", {errors:,} wrong ({error:.2%}, p = {p_value:.2g})"
        if row["reweighted_error"] is not None:
            text += "; {reweighted_error:.2%} if {unknown_share:.0%} were unknown"
        logger.info("%s.", text.format(**row))
