"""A job's results joined to its release: one row a record, in input order."""

from collections.abc import Iterator
from itertools import islice

import polars as pl

from foldkin.classification import Classifier
from foldkin.encoders import Space
from foldkin.store import Job, Locations, Release
from foldkin.store.files import Files
from foldkin.store.locations import as_keys, read_located
from foldkin.store.releases import read_columns

BATCH_VALUES = 2**24
CALL_BATCH_ROWS = 2**19

RECORD_COLUMNS = ("status", "length", "windowed", "accession", "range", "family")
VECTOR_COLUMNS = ("id", "embedding", *RECORD_COLUMNS)
CALL_COLUMNS = (
    *("id", "superfamily", "probability", "expected_error", "accepted", "status"),
    *("sure_label", "nearest", "nearest_similarity", *RECORD_COLUMNS[1:]),
)


def result_tables(job: Job) -> list[str]:
    return [job.calls.table] if job.calls else job.vector_tables


def read_rows(
    files: Files,
    release: Release,
    job: Job,
    space: Space,
    classifier: Classifier | None,
    locations: list[Locations],
    failures: pl.DataFrame,
    skip: int,
) -> Iterator[pl.DataFrame]:
    """Yield the output table in batches of bounded size, but for the first `skip` of them.

    `locations` has an entry for each of `result_tables`, and `failures` holds `key` and `reason`.
    """
    judge = classifier.judge(job.calls.rule) if job.calls and classifier else None
    if judge and classifier:
        schema, batch_rows = classifier.score_schema, CALL_BATCH_ROWS
    else:
        schema = pl.Schema({"embedding": pl.Array(pl.Float32, space.width)})
        batch_rows = max(1, BATCH_VALUES // (space.width * len(job.layers)))
    columns = ["id", "digest", *(name for name in RECORD_COLUMNS if name != "windowed")]
    records = islice(read_columns(files, release, columns, batch_rows), skip, None)
    tables = [read_located(files, at[skip * batch_rows :], schema, batch_rows) for at in locations]
    for batch, *results in zip(records, *tables, strict=True):
        if failures.height:
            reasons = (
                as_keys(batch["digest"])
                .to_frame()
                .join(failures, on="key", how="left", maintain_order="left")["reason"]
            )
            batch = batch.with_columns(status=pl.coalesce("failed: " + reasons, "status"))
        result = judge.decide(results[0]) if judge else _side_by_side(results)
        batch = batch.with_columns(windowed=pl.col("length") > space.window)
        yield batch.hstack(result).select(CALL_COLUMNS if judge else VECTOR_COLUMNS)


def _side_by_side(layers: list[pl.DataFrame]) -> pl.DataFrame:
    if len(layers) == 1:
        return layers[0]
    return pl.select(embedding=pl.concat_arr([layer["embedding"] for layer in layers]))
