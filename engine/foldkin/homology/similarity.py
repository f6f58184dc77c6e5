"""When two sequences count as similar, whichever program aligned them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from foldkin.errors import InputError

# Chance alignments pass 20% identity, so significance is asked for too. E-values grow with the
# database, and a pair that is insignificant among all sequences would be significant in a search
# of one set. So they are scaled to a database smaller than any useful set: about 70 domains.
MAX_EVALUE = 1e-3
REFERENCE_RESIDUES = 10_000

PAIR_SCHEMA = pl.Schema({"first": pl.UInt32(), "second": pl.UInt32(), "evalue": pl.Float64()})
# Positions count from 1 and include the end.
ALIGNMENT_SCHEMA = pl.Schema(
    {
        "query": pl.UInt32(),
        "target": pl.UInt32(),
        "identity": pl.Float64(),
        "bits": pl.Float64(),
        "evalue": pl.Float64(),
        "query_start": pl.Int32(),
        "query_end": pl.Int32(),
        "query_length": pl.Int32(),
        "target_start": pl.Int32(),
        "target_end": pl.Int32(),
        "target_length": pl.Int32(),
    }
)
# Queries times targets in one call of a program. It bounds the program's files.
MAX_COMPARISONS = 1_000_000_000

# (queries, targets, largest E-value) -> alignments, each batch readable until the next is asked for
Aligner = Callable[[Sequence[str], Sequence[str], float], Iterator[pl.LazyFrame]]


@dataclass(frozen=True)
class Similarity:
    """The least that a significant alignment must reach. Both are fractions."""

    identity: float = 0.2  # Of the alignment's columns.
    overlap: float = 0.6  # Of either sequence, so that a fragment is similar to its whole.

    def __post_init__(self) -> None:
        for name, value in (("identity", self.identity), ("overlap", self.overlap)):
            if not 0 <= value <= 1:
                raise InputError(
                    f"--{name} must be a fraction from 0 to 1, as 0.2 is for 20%, not {value:g}."
                )

    def is_reached(self) -> pl.Expr:
        overlaps = [
            (pl.col(f"{side}_end") - pl.col(f"{side}_start") + 1) / pl.col(f"{side}_length")
            for side in ("query", "target")
        ]
        rounding = 1e-9  # An alignment exactly at a limit reaches it.
        is_identical = pl.col("identity") >= self.identity - rounding
        return is_identical & (pl.max_horizontal(overlaps) >= self.overlap - rounding)


def find_pairs(
    align: Aligner, first: Sequence[str], second: Sequence[str], similarity: Similarity
) -> pl.DataFrame:
    """Search both ways: the programs' heuristics and scores depend on which is the query."""
    found = [pl.DataFrame(schema=PAIR_SCHEMA)]
    if len(first) and len(second):
        forward = _hits(align, first, second, similarity)
        backward = forward if first is second else _hits(align, second, first, similarity)
        found.append(forward.select(first="query", second="target", evalue="evalue"))
        found.append(backward.select(first="target", second="query", evalue="evalue"))
    return pl.concat(found).group_by("first", "second").min().sort("first", "second")


def query_batches(queries: Sequence[str], targets: int) -> Iterator[tuple[int, Sequence[str]]]:
    """Yield each batch's first position and its queries."""
    size = max(1, MAX_COMPARISONS // targets)
    for start in range(0, len(queries), size):
        yield start, queries[start : start + size]


def _hits(
    align: Aligner, queries: Sequence[str], targets: Sequence[str], similarity: Similarity
) -> pl.DataFrame:
    scale = max(1, sum(map(len, targets)) / REFERENCE_RESIDUES)
    columns = "query", "target", pl.col("evalue") / scale
    return pl.concat(
        batch.filter(similarity.is_reached()).select(columns).collect(engine="streaming")
        for batch in align(queries, targets, MAX_EVALUE * scale)
    )
