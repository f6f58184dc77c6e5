"""CATHe's protocol for a remote-homology benchmark, with withheld labels added."""

import logging
from collections.abc import Callable

import numpy as np
import polars as pl

from foldkin.errors import InputError
from foldkin.homology import blast_pairs, cluster, mmseqs_pairs
from foldkin.splitting.classes import assign_classes
from foldkin.splitting.queries import pick_queries
from foldkin.splitting.settings import SplitSettings

logger = logging.getLogger(__name__)

DEFAULT_QUERY_SHARE = 0.1  # Of the clusters, in each of `val` and `test`.
MAX_DEFAULT_QUERIES = 5000
CANDIDATES_A_QUERY = 3  # Many are passed over, and each one lengthens the search.
MIN_CANDIDATES = 1000


def assign_sets(domains: pl.DataFrame, settings: SplitSettings) -> pl.DataFrame:
    """Give distinct sequences (`id`, `sequence`, `digest`, `label`) their sets.

    Returns `digest`, `label` (`other` if pooled), `set` (null if none) and `status` (`ok`, or why
    it has none). The order of the rows has no bearing on the result, and is not kept.
    """
    random = np.random.default_rng(settings.seed)
    domains = domains.sort("digest")[random.permutation(domains.height)]
    logger.info("Clustering %s sequences.", f"{domains.height:,}")
    clusters = cluster(domains["sequence"].to_list(), settings.similarity, threads=settings.threads)
    domains = domains.with_columns(cluster=clusters["representative"])
    domains = assign_classes(domains, settings, random)
    surplus = domains.filter("is_surplus").select(
        "digest", "label", status=pl.lit("left out to keep `other` small")
    )
    domains = domains.filter(~pl.col("is_surplus")).with_row_index("row")
    queries, pairs = _find_queries(domains, settings, random)
    placed = _place(domains, queries, pairs)
    if not {"val", "test"} <= set(placed["set"]):
        raise InputError(
            "fewer than two sequences can be held out while each class keeps half of its own. "
            "The sequences are too few, too short or too alike: add more, or raise --identity."
        )
    return pl.concat([placed, surplus], how="diagonal")


def _find_queries(
    domains: pl.DataFrame, settings: SplitSettings, random: np.random.Generator
) -> tuple[list[int], pl.DataFrame]:
    """Return the queries' rows, and pairs (`query`, `row`) that hold all that is similar to them.

    Only candidates are searched against the rest, since all against all would grow with the square
    of the largest family.
    """
    is_novel = pl.col("novel_set").is_not_null()
    # One a cluster, so that heavily sequenced families do not fill the sets.
    pool = domains.unique(["label", "cluster"], keep="first", maintain_order=True)
    share = round(DEFAULT_QUERY_SHARE * pool.filter(~is_novel).height)
    limit = 2 * (settings.queries or min(max(share, 1), MAX_DEFAULT_QUERIES))
    # The first rows of a random order would favour large clusters.
    pool = pool[random.permutation(pool.height)]
    count = max(CANDIDATES_A_QUERY * limit, MIN_CANDIDATES)
    # Novel candidates are the scarcer, so they come first.
    candidates = [*pool.filter(is_novel)["row"][:count], *pool.filter(~is_novel)["row"][:count]]

    classes = domains.select(pl.when(~is_novel).then("label")).to_series().to_list()
    sequences = domains["sequence"].to_list()

    def search(name: str, find: Callable[..., pl.DataFrame], rows: list[int]) -> pl.DataFrame:
        logger.info("Searching %s of them against the rest with %s.", f"{len(rows):,}", name)
        chosen = [sequences[row] for row in rows]
        found = find(chosen, sequences, settings.similarity, threads=settings.threads)
        queries = pl.Series(rows, dtype=pl.UInt32).gather(found["first"])
        return pl.DataFrame({"query": queries, "row": found["second"]})

    pairs = search("MMseqs2", mmseqs_pairs, candidates)
    queries = pick_queries(candidates, _neighbours(pairs), classes, limit)
    if settings.blast:
        pairs = pl.concat([pairs, search("BLAST", blast_pairs, queries)]).unique()
        queries = pick_queries(queries, _neighbours(pairs), classes, limit)
    return queries, pairs


def _neighbours(pairs: pl.DataFrame) -> dict[int, np.ndarray]:
    grouped = pairs.group_by("query").agg("row")
    return {query: rows.to_numpy() for query, rows in zip(*grouped.get_columns(), strict=True)}


def _place(domains: pl.DataFrame, queries: list[int], pairs: pl.DataFrame) -> pl.DataFrame:
    is_query, is_novel = pl.col("row").is_in(queries), pl.col("novel_set").is_not_null()
    causes = pairs.filter(pl.col("query").is_in(queries)).group_by("row").agg(pl.min("query"))
    causes = causes.select("row", similar_to=domains["id"].gather(causes["query"]))
    # Dealt in the order of their labels, so that each class is shared evenly.
    is_val = (is_query & ~is_novel).cum_sum() % 2 == 1
    is_trained = ~is_novel & pl.col("similar_to").is_null()
    return (
        domains.join(causes, on="row", how="left")
        .sort("label", "row")
        .select(
            "digest",
            "label",
            set=pl.when(is_query)
            .then(
                pl.coalesce(
                    "novel_set", pl.when(is_val).then(pl.lit("val")).otherwise(pl.lit("test"))
                )
            )
            .when(is_trained)
            .then(pl.lit("train")),
            status=pl.when(is_query | is_trained)
            .then(pl.lit("ok"))
            .when(is_novel)
            .then(pl.lit("its label is withheld"))
            .otherwise("similar to the query " + pl.col("similar_to")),
        )
    )
