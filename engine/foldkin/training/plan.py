"""Which domains each head is fitted on, and which held-out cases it is then shown.

Cross-fitting holds out a share of the sequence clusters and a share of the labels from each of
several heads. The first stand for remote members of known superfamilies, and the second for unknown
superfamilies, which validation sets have too few of.
"""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldkin.classification import OTHER
from foldkin.training.relatives import WITHHELD_PER_LABEL, Relatives, distinct_validation, in_turn
from foldkin.training.variants import make_variants

logger = logging.getLogger(__name__)

FOLDS = 10


@dataclass(frozen=True)
class Plan:
    """Rows count through the domains, and then on through the `variants`."""

    fitted: np.ndarray
    """The rows of the final head."""
    folds: list[np.ndarray]
    """The rows of each fold's head. Without any, the final head is shown the cases."""
    cases: pl.DataFrame
    """`fold`, `row`, `length`, the list of its true `labels`, and whether one is `withheld`."""
    variants: list[str]
    weights: np.ndarray
    """Of each domain in fitting: lower for one with many relatives."""


def plan_holdout(domains: pl.DataFrame, *, variants: int, seed: int) -> Plan:
    """One head, fitted on the rows that are `is_training` and shown the rest."""
    is_training = domains["is_training"].to_numpy()
    shown = pl.DataFrame({"row": distinct_validation(domains)})
    cases, sequences = _with_variants(
        domains, shown.with_columns(fold=0, withheld=False), variants, seed
    )
    return Plan(np.flatnonzero(is_training), [], cases, sequences, np.ones(domains.height))


def plan_folds(
    domains: pl.DataFrame, relatives: Relatives | None, *, variants: int, seed: int
) -> Plan:
    """Withhold each label from one head. With `relatives`, hold out each sequence cluster too.

    Without them only validation domains are known to be remote, and so no head is fitted on those.
    """
    random = np.random.default_rng(seed)
    labels, is_training = domains["label"], domains["is_training"].to_numpy()
    taught = labels.filter(is_training).unique().sort()
    named = random.permutation(taught.filter(taught != OTHER).to_list()).tolist()
    # A head needs two classes, so of two labels neither can be withheld.
    withheld_in = {name: n % FOLDS for n, name in enumerate(named if len(taught) > 2 else [])}
    own = labels.replace_strict(withheld_in, default=-1, return_dtype=pl.Int64).to_numpy()

    if relatives:
        is_fitted = labels.is_in(taught.implode()).to_numpy()
        queries = as_known = relatives.unrelated()
        weights = (1 + np.bincount(relatives.pairs["second"], minlength=domains.height)) ** -0.5
    else:
        is_fitted, weights = is_training, np.ones(domains.height)
        queries, as_known = in_turn(domains, seed), distinct_validation(domains)
    as_unknown = queries[own[queries] >= 0]
    rank = labels.gather(as_unknown).to_frame().select(pl.int_range(pl.len()).over("label"))
    as_unknown = as_unknown[rank.to_series().to_numpy() < WITHHELD_PER_LABEL]
    elsewhere = (own[as_known] + random.integers(1, FOLDS, len(as_known))) % FOLDS

    folds: list[np.ndarray] = []
    shown = []
    for fold in range(FOLDS):
        known, unknown = as_known[elsewhere == fold], as_unknown[own[as_unknown] == fold]
        held_out = np.concatenate([known, unknown])
        is_kept = is_fitted & (own != fold)
        is_kept[held_out] = False
        if relatives:
            is_kept[relatives.of(held_out)] = False
        kept = labels.filter(is_kept).unique()
        # A label that went with its only cluster is an unknown one, which another fold counts.
        is_lost = is_fitted[known] & ~labels.gather(known).is_in(kept.implode()).to_numpy()
        rows = np.concatenate([known[~is_lost], unknown])
        if len(kept) > 1 and len(rows):
            table = pl.DataFrame({"row": rows, "withheld": own[rows] == fold})
            shown.append(table.with_columns(fold=len(folds)))
            folds.append(np.flatnonzero(is_kept))
    offered = labels.filter(~is_training).is_in(named).sum()
    if relatives and sum((~table["withheld"]).sum() for table in shown) < offered / 10:
        logger.warning(
            "Too few labels have more than one sequence cluster to cross-fit. The error rates will "
            "hold only for queries as close to the training set as the validation domains are."
        )
        return plan_folds(domains, None, variants=variants, seed=seed)
    if not folds:
        return plan_holdout(domains, variants=variants, seed=seed)
    cases, sequences = _with_variants(domains, pl.concat(shown), variants, seed)
    return Plan(np.flatnonzero(is_fitted), folds, cases, sequences, weights)


def _with_variants(
    domains: pl.DataFrame, shown: pl.DataFrame, count: int, seed: int
) -> tuple[pl.DataFrame, list[str]]:
    whole = shown.hstack(domains.select("sequence", labels=pl.concat_list("label"))[shown["row"]])
    variants = make_variants(whole, count, np.random.default_rng([seed, 2]))
    rows = pl.int_range(pl.len(), dtype=pl.Int64) + domains.height
    cases = pl.concat([whole, variants.with_columns(row=rows)], how="diagonal_relaxed")
    cases = cases.with_columns(length=pl.col("sequence").str.len_bytes()).drop("sequence")
    return cases.sort("fold", "row"), variants["sequence"].to_list()
