"""`foldkin evaluate`: a classifier's accuracy and error rates on labelled domains."""

import logging
from dataclasses import replace
from os import PathLike
from typing import Literal

import numpy as np
import polars as pl

from foldkin.classification import DEFAULT_MAX_ERROR, Classifier
from foldkin.classification.members import sequence_keys
from foldkin.encoders import Precision
from foldkin.errors import InputError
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
from foldkin.pipeline import DEFAULT_SHARD_TIMEOUT, Model, RunSettings
from foldkin.pipeline.delivery import check_outputs
from foldkin.pipeline.labelled import check_seed, embed_all
from foldkin.pipeline.share import settle_share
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
    min_probability: float | None = None,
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

    The sequences and the tested domains' vectors are held in memory, and the rest on disk.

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
    check_seed(seed)
    if baselines:
        BLAST.check()
    target = call_target(classifier, model, max_error, unknown_share, min_probability, None)
    loaded, calling = target.classifier, target.calls
    assert loaded is not None and calling is not None
    if refusal := loaded.judge(calling.rule).refusal:
        logger.warning("%s", refusal)
    files = {} if details is None else _detail_files(details)
    check_table_output(output)
    check_outputs([inputs, train, labels], [output, *files.values()], summary)

    records = read_domains(inputs, labels, loaded.labels).with_row_index("record")
    tested = records.filter(status="ok")
    known = tested.filter("known")
    training = None
    if train is not None:
        training = training_domains(read_domains(train, labels, loaded.labels))
    _warn_of_leaks(tested, training, loaded)
    _describe(tested, known, loaded)
    taught = training if baselines and known.height else None

    embedded = tested if taught is None else pl.concat([tested, taught], how="diagonal")
    space = replace(target, classifier=None, calls=None)
    # All is inside the run, so that the vectors outlive an interruption without a store too.
    with embed_all(embedded["id"], embedded["sequence"], space, settings) as (run, vectors):
        queries = np.concatenate([block for _, block in vectors.blocks(np.arange(tested.height))])
        layers = dict(zip(loaded.layers, np.hsplit(queries, len(loaded.layers)), strict=True))
        scored = loaded.score(layers, tested["length"].to_numpy())
        scores = scored["score"].to_numpy()
        rule = settle_share(calling, loaded, scores, is_given=target.is_share_given).rule
        called = loaded.judge(rule).decide(scored)
        calls = _with_rows(records.drop("length"), tested["record"], called)
        if taught is not None:
            rows = np.arange(tested.height, vectors.rows)
            nearest = nearest_labels(
                queries[tested["known"].to_numpy()], vectors, rows, taught["label"]
            )
            calls = _with_rows(calls, known["record"], _baselines(known, nearest, taught, seed))
        calls = calls.with_columns(pl.col("accepted").fill_null(False))
        sizes = None if training is None else training["label"]
        result = tabulate(calls, sizes, loaded, rule, seed=seed)
        for name, file in files.items():
            write_table([getattr(result, name)], file)
        if output is not None:
            write_table([result.methods], output)
        if summary is not None:
            run.summary.note_rule(loaded, rule)
            run.summary.accepted = int(called["accepted"].sum())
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


def _warn_of_leaks(
    tested: pl.DataFrame, training: pl.DataFrame | None, classifier: Classifier
) -> None:
    is_seen = classifier.has_seen(tested["digest"])
    if classifier.evidence:
        is_seen |= pl.Series(np.isin(sequence_keys(tested["digest"]), classifier.evidence.keys))
    if training is not None:
        is_seen |= tested["digest"].is_in(training["digest"].implode())
    seen = tested.filter(is_seen)
    if seen.height:
        logger.warning(
            "Tested sequences that %s was trained or calibrated on: %d, first %r. They flatter "
            "its figures. `foldkin split` makes sets that are apart.",
            *(classifier.name, seen.height, seen["id"][0]),
        )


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


def _with_rows(records: pl.DataFrame, numbers: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return records.join(rows.with_columns(numbers), on="record", how="left", maintain_order="left")


def _baselines(
    queries: pl.DataFrame, nearest: pl.Series, training: pl.DataFrame, seed: int
) -> pl.DataFrame:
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
