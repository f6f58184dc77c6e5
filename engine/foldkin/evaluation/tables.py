"""The tables of an evaluation, from each method's calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from foldkin.classification import CALL_SCHEMA, OTHER, Classifier, Rule
from foldkin.classification.hierarchy import count_levels
from foldkin.evaluation.coverage import (
    COVERAGE_SCHEMA,
    PROMISE_SCHEMA,
    check_promise,
    coverage_curve,
)
from foldkin.evaluation.metrics import METRICS, score

BASELINES = ("nearest_neighbour", "blast", "length", "random")

_CALLS: dict[str, Any] = dict(CALL_SCHEMA)


def _with_intervals(*metrics: str) -> dict[str, Any]:
    return {f"{name}{end}": pl.Float64 for name in metrics for end in ("", "_low", "_high")}


SCHEMAS = {
    "methods": pl.Schema({"method": pl.String, "domains": pl.Int64, **_with_intervals(*METRICS)}),
    "levels": pl.Schema(
        {"method": pl.String, "level": pl.Int64, "domains": pl.Int64, **_with_intervals("accuracy")}
    ),
    "labels": pl.Schema(
        {
            "method": pl.String,
            "label": pl.String,
            **dict.fromkeys(("training", "domains", "called", "right"), pl.Int64),
            "f1": pl.Float64,
        }
    ),
    "sizes": pl.Schema(
        {
            "method": pl.String,
            "size_in": pl.String,
            **dict.fromkeys(("smallest", "largest", "labels", "domains"), pl.Int64),
            "mean_f1": pl.Float64,
        }
    ),
    "promise": PROMISE_SCHEMA,
    "coverage": COVERAGE_SCHEMA,
    "confusions": pl.Schema(
        {
            "label": pl.String,
            "superfamily": pl.String,
            "known": pl.Boolean,
            "domains": pl.Int64,
            "accepted": pl.Int64,
        }
    ),
    "calls": pl.Schema(
        {
            "id": pl.String,
            "label": pl.String,
            "known": pl.Boolean,
            **_CALLS,
            "status": pl.String,
            **dict.fromkeys(BASELINES, pl.String),
        }
    ),
}


@dataclass(frozen=True)
class Evaluation:
    """The tables that `foldkin.evaluate` returns. docs/evaluation.md lists their columns."""

    methods: pl.DataFrame
    """A row a method, the classifier first: the four metrics with their intervals."""
    levels: pl.DataFrame
    """Accuracy at each level of dotted labels. For CATH, levels 1 to 4 are C, A, T and H."""
    labels: pl.DataFrame
    """Each method's F1 on each label that is tested or called."""
    sizes: pl.DataFrame
    """The mean F1 of the tested labels, by their size."""
    promise: pl.DataFrame
    """The errors among the classifier's accepted calls, at a few rates."""
    coverage: pl.DataFrame
    """The same at every rate."""
    confusions: pl.DataFrame
    """The classifier's wrong calls, the commonest first."""
    calls: pl.DataFrame
    """A row a record, in input order."""


def tabulate(
    calls: pl.DataFrame,
    training: pl.Series | None,
    classifier: Classifier,
    rule: Rule,
    *,
    seed: int,
) -> Evaluation:
    """Score the rows of `calls` whose status is `ok`.

    Args:
        calls: the columns of `SCHEMAS["calls"]`, less those of baselines that were not run.
        training: the training domains' labels, if they are at hand.
    """
    scored = calls.filter(status="ok")
    known = scored.filter("known")
    columns = [(classifier.name, "superfamily"), *((b, b) for b in BASELINES if b in calls.columns)]
    methods = [(name, known.select("label", called=column)) for name, column in columns]
    by_label = [_by_label(name, guesses, training) for name, guesses in methods]
    size_in = "domains" if training is None else "training"
    return Evaluation(
        methods=pl.from_dicts(
            [{"method": name, **_scores(guesses, seed)} for name, guesses in methods],
            SCHEMAS["methods"],
        ),
        levels=pl.from_dicts(
            [row for name, guesses in methods for row in _by_level(name, guesses, seed)],
            SCHEMAS["levels"],
        ),
        labels=_conform(pl.concat(by_label), "labels"),
        sizes=_conform(pl.concat(_by_size(labels, size_in) for labels in by_label), "sizes"),
        promise=check_promise(scored, classifier, rule),
        coverage=coverage_curve(scored, rule.unknown_share),
        confusions=_conform(_confusions(scored), "confusions"),
        calls=_conform(calls, "calls"),
    )


def _conform(table: pl.DataFrame, name: str) -> pl.DataFrame:
    return table.select(
        (pl.col(column) if column in table.columns else pl.lit(None)).cast(kind).alias(column)
        for column, kind in SCHEMAS[name].items()
    )


def _scores(guesses: pl.DataFrame, seed: int) -> dict[str, float]:
    scores = score(guesses["label"], guesses["called"], seed=seed) if guesses.height else {}
    return {"domains": guesses.height, **scores}


def _by_level(method: str, guesses: pl.DataFrame, seed: int) -> Iterator[dict[str, object]]:
    """Nothing, unless the labels form a hierarchy."""
    named = guesses.filter(pl.col("label") != OTHER)
    parts, levels = named.select(pl.all().str.split(".")), count_levels(named["label"])
    if levels > 1:
        for level in range(1, levels + 1):
            nodes = parts.select(pl.all().list.head(level).list.join("."))
            yield {"method": method, "level": level, **_scores(nodes, seed)}


def _by_label(method: str, guesses: pl.DataFrame, training: pl.Series | None) -> pl.DataFrame:
    is_right = pl.col("called") == pl.col("label")
    tested = guesses.group_by("label").agg(domains=pl.len(), right=is_right.sum())
    called = guesses.drop_nulls().group_by(label="called").agg(pl.len().alias("called"))
    labels = tested.join(called, on="label", how="full", coalesce=True)
    if training is not None:
        labels = labels.join(training.value_counts(name="training"), on="label", how="left")
    return (
        labels.fill_null(0)
        .with_columns(
            method=pl.lit(method), f1=2 * pl.col("right") / (pl.col("domains") + pl.col("called"))
        )
        .sort("label")
    )


def _by_size(labels: pl.DataFrame, size_in: str) -> pl.DataFrame:
    """Sizes fall in the bins 0, 1, 2-3, 4-7 and so on."""
    bits = 64 - pl.col(size_in).cast(pl.UInt64).bitwise_leading_zeros()
    return (
        labels.filter(pl.col("domains") > 0)
        .group_by("method", end=pl.lit(2, pl.Int64).pow(bits))
        .agg(labels=pl.len(), domains=pl.col("domains").sum(), mean_f1=pl.col("f1").mean())
        .with_columns(
            size_in=pl.lit(size_in), smallest=pl.col("end") // 2, largest=pl.col("end") - 1
        )
        .sort("end")
    )


def _confusions(calls: pl.DataFrame) -> pl.DataFrame:
    return (
        calls.filter(pl.col("superfamily") != pl.col("label"))
        .group_by("label", "superfamily", "known")
        .agg(domains=pl.len(), accepted=pl.col("accepted").sum())
        .sort("domains", "accepted", "label", "superfamily", descending=[True, True, False, False])
    )
