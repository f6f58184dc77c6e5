"""Reading a committed release."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldkin.store.files import Files, read_ahead
from foldkin.store.locations import as_keys
from foldkin.store.manifests import Release


@dataclass
class RecordKeys:
    """All that a run keeps in memory for each record, in input order."""

    keys: pl.Series  # Null for a rejected record.
    lengths: np.ndarray

    @classmethod
    def of(cls, records: pl.DataFrame) -> "RecordKeys":
        return cls(as_keys(records["digest"]), records["length"].fill_null(0).to_numpy())

    @classmethod
    def concat(cls, parts: Iterable["RecordKeys"]) -> "RecordKeys":
        parts = list(parts)
        return cls(
            pl.concat([part.keys for part in parts], rechunk=True),
            np.concatenate([part.lengths for part in parts]),
        )

    @cached_property
    def distinct(self) -> np.ndarray:
        """True for the first record of each distinct sequence."""
        return (self.keys.is_first_distinct() & self.keys.is_not_null()).to_numpy()


def read_keys(files: Files, release: Release) -> RecordKeys:
    return RecordKeys.concat(map(RecordKeys.of, _parts(files, release, ["digest", "length"])))


def read_columns(
    files: Files, release: Release, columns: Sequence[str], batch_rows: int
) -> Iterator[pl.DataFrame]:
    """Yield the records in order, in batches of exactly `batch_rows`, but for the last."""
    held = pl.DataFrame()
    for part in _parts(files, release, columns):
        held = pl.concat([held, part]) if held.height else part
        while held.height >= batch_rows:
            yield held.head(batch_rows)
            held = held.slice(batch_rows)
    if held.height:
        yield held


def read_sequences(files: Files, release: Release, wanted: np.ndarray) -> Iterator[pl.DataFrame]:
    """Yield `record` (its index), `digest` and `sequence` of the records marked in `wanted`."""
    starts = np.cumsum([0] + [part.rows for part in release.parts])

    def read(index: int) -> pl.DataFrame:
        part, start = release.parts[index], starts[index]
        return (
            files.read_frame(part.records, ["digest"])
            .hstack(files.read_frame(part.sequences))
            .with_row_index("record", offset=start)
            .filter(wanted[start : start + part.rows])
        )

    needed = [i for i in range(len(release.parts)) if wanted[starts[i] : starts[i + 1]].any()]
    return read_ahead(read, needed, depth=2)


def _parts(files: Files, release: Release, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    return read_ahead(lambda part: files.read_frame(part.records, columns), release.parts, depth=4)
