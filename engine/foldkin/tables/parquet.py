"""Parquet that any reader opens."""

from collections.abc import Iterator
from typing import BinaryIO

import polars as pl

# Every row group adds to a footer that is held in memory, so small batches are joined.
_ROW_GROUP_BYTES = 32 << 20


def write_parquet(batches: Iterator[pl.DataFrame], schema: pl.Schema, file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    # Vectors have no repeats for a dictionary to find, and no use for minima and maxima.
    scalars = [name for name, kind in schema.items() if not isinstance(kind, pl.Array)]
    with pq.ParquetWriter(
        file,
        _with_lists(pl.DataFrame(schema=schema)).to_arrow().schema,
        compression="zstd",
        use_dictionary=scalars,
        write_statistics=scalars,
    ) as writer:
        for group in _row_groups(batches):
            writer.write_table(_with_lists(group).to_arrow())


def _with_lists(rows: pl.DataFrame) -> pl.DataFrame:
    # Older releases of pyarrow, and so of pandas, refuse a fixed-size list column with a null row.
    return rows.with_columns(pl.selectors.array().arr.to_list())


def _row_groups(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    size = 0.0
    for batch in batches:
        waiting.append(batch)
        size += batch.estimated_size()
        if size >= _ROW_GROUP_BYTES:
            yield pl.concat(waiting)
            waiting, size = [], 0.0
    if waiting:
        yield pl.concat(waiting)
