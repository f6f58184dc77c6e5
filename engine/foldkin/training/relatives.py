"""Which labelled domains are so alike that they count as one piece of evidence."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldkin.homology import MMSEQS, Similarity, cluster, mmseqs_pairs
from foldkin.homology.similarity import MAX_EVALUE, REFERENCE_RESIDUES

logger = logging.getLogger(__name__)

# Relatives are mistaken for the same thing, so more of them would add weight and no evidence.
WITHHELD_PER_LABEL = 3
MAX_CANDIDATES = 20_000
# Searches are heuristic, so the closest few of a remote validation set say little about it.
_CLOSEST_SHARE = 0.05
_NEAR_COPY = Similarity(identity=0.9, overlap=0.8)


@dataclass(frozen=True)
class Relatives:
    """Which domains are too alike for one to be held out from a head that has the other."""

    candidates: np.ndarray
    """The rows that were searched against all others, in the order that they become queries."""
    pairs: pl.DataFrame
    """Rows `first`, a candidate, and `second`."""

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.pairs.filter(pl.col("first").is_in(rows.tolist()))["second"].to_numpy()

    def unrelated(self) -> np.ndarray:
        """One candidate from each cluster: each that is not a relative of an earlier one."""
        near = dict(self.pairs.group_by("first").agg("second").iter_rows())
        queries: list[int] = []
        passed_over: set[int] = set()
        for row in self.candidates.tolist():
            if row not in passed_over:
                queries.append(row)
                passed_over.update(near.get(row, ()))
        return np.array(queries)


def find_relatives(domains: pl.DataFrame, *, seed: int) -> Relatives:
    """Search with MMseqs2, keeping the pairs that are closer than validation is to training."""
    candidates = in_turn(domains, seed)[:MAX_CANDIDATES]
    logger.info("Searching for relatives of %d domains, to keep the folds apart.", len(candidates))
    sequences = domains["sequence"].to_list()
    if len(candidates) == len(sequences):
        pairs = mmseqs_pairs(sequences, sequences, Similarity())
    else:
        pairs = mmseqs_pairs([sequences[row] for row in candidates], sequences, Similarity())
        pairs = pairs.with_columns(first=pl.Series(candidates).gather(pairs["first"]))
    pairs = pairs.cast({"first": pl.Int64, "second": pl.Int64})

    is_training = domains["is_training"]
    across = pairs.filter(~is_training.gather(pairs["first"]) & is_training.gather(pairs["second"]))
    closest = across.group_by("first").agg(pl.min("evalue"))["evalue"].sort()
    rank = int(_CLOSEST_SHARE * (~is_training.to_numpy()[candidates]).sum())
    # However close the validation set is, the folds meet E = 0.001 in a search of all domains.
    least = MAX_EVALUE * REFERENCE_RESIDUES / domains["length"].to_numpy().sum()
    limit = max(least, closest[rank] if rank < len(closest) else MAX_EVALUE)
    is_close = (pl.col("evalue") <= limit) & (pl.col("first") != pl.col("second"))
    return Relatives(candidates, pairs.filter(is_close).select("first", "second"))


def distinct_validation(domains: pl.DataFrame) -> np.ndarray:
    """The validation rows, with one for each group of near copies."""
    rows = np.flatnonzero(~domains["is_training"].to_numpy())
    if MMSEQS.absence:
        logger.warning("Held-out domains are not checked for near copies: %s", MMSEQS.absence)
        return rows
    kept = cluster(domains["sequence"].gather(rows).to_list(), _NEAR_COPY)[
        "representative"
    ].unique()
    if copies := len(rows) - len(kept):
        logger.info("Held-out domains that count as one with a near copy: %d.", copies)
    return rows[kept.sort().to_numpy()]


def in_turn(domains: pl.DataFrame, seed: int) -> np.ndarray:
    """Rows at random, but validation first, and then enough of each label to withhold it."""
    rows = domains.select("label", "is_training").with_row_index("row")
    rows = rows[np.random.default_rng([seed, 1]).permutation(rows.height)]
    is_spare = pl.int_range(pl.len()).over("label") >= WITHHELD_PER_LABEL
    in_turn = rows.sort("is_training", is_spare & pl.col("is_training"), maintain_order=True)
    return in_turn["row"].to_numpy().astype(np.int64)
