"""Search by BLAST+."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from foldkin.homology.programs import Package, open_workspace, thread_count
from foldkin.homology.similarity import ALIGNMENT_SCHEMA, Similarity, find_pairs, query_batches

BLAST = Package("BLAST+", ("blastp", "makeblastdb"), debian="ncbi-blast+", homebrew="blast")

_FIELDS = "6 qseqid sseqid pident bitscore evalue qstart qend qlen sstart send slen"
# BLAST applies this limit before its last rescoring, so a limit of 1 can miss the best hit.
_BEST_HIT_CANDIDATES = 100


def blast_pairs(
    first: Sequence[str],
    second: Sequence[str],
    similarity: Similarity,
    *,
    threads: int | None = None,
) -> pl.DataFrame:
    """As `mmseqs_pairs`, by `blastp`."""
    return find_pairs(partial(_align, threads=threads), first, second, similarity)


def blast_best_hits(
    queries: Sequence[str], targets: Sequence[str], *, threads: int | None = None
) -> pl.DataFrame:
    """Return each query's best hit, however weak: `query`, `target`, `identity`, `bits`, `evalue`.

    As in CATHe's baseline, hits count up to E = 1e6, the lowest E-value wins, and ties go to the
    highest identity. There is a row for each query, in order, with nulls if it has no hit.
    """
    hits = pl.DataFrame(schema=ALIGNMENT_SCHEMA)
    # The widest limit is many times slower, and few queries need it.
    for evalue in (10, 1e6):
        left = pl.Series(sorted(set(range(len(queries))) - set(hits["query"])), dtype=pl.UInt32)
        if len(left) and len(targets):
            some = [queries[position] for position in left]
            for batch in _align(some, targets, evalue, threads=threads, limit=_BEST_HIT_CANDIDATES):
                ranked = batch.sort("evalue", -pl.col("identity"), "target")
                best = ranked.unique("query", keep="first").collect()
                hits = hits.vstack(best.with_columns(query=left.gather(best["query"])))
    hits = hits.select("query", "target", "identity", "bits", "evalue")
    positions = pl.select(query=pl.int_range(len(queries), dtype=pl.UInt32))
    return positions.join(hits, on="query", how="left", maintain_order="left")


def _align(
    queries: Sequence[str],
    targets: Sequence[str],
    evalue: float,
    *,
    threads: int | None,
    limit: int | None = None,
) -> Iterator[pl.LazyFrame]:
    with open_workspace(BLAST) as workspace:
        workspace.write_fasta("targets", targets)
        workspace.run("makeblastdb", "-in", "targets", "-dbtype", "prot")
        for start, batch in query_batches(queries, len(targets)):
            workspace.write_fasta("queries", batch, start=start)
            workspace.run(
                "blastp",
                *("-query", "queries", "-db", "targets", "-out", "hits", "-outfmt", _FIELDS),
                *("-evalue", evalue, "-max_target_seqs", limit or len(targets)),
                *("-num_threads", thread_count(threads)),
            )
            yield workspace.scan("hits", ALIGNMENT_SCHEMA).with_columns(pl.col("identity") / 100)
