"""Fragments and fusions of held-out domains. Pfam's regions are often one or the other."""

import numpy as np
import polars as pl

DEFAULT_VARIANTS = 2000
# Of the whole domains, at most: the variants then make up a fifth of the cases.
_MAX_SHARE = 0.25
_FUSED_SHARE = 0.25
_FRAGMENT_SHARES = (0.3, 0.8)


def make_variants(whole: pl.DataFrame, count: int, random: np.random.Generator) -> pl.DataFrame:
    """Return up to `count` rows of `fold`, `sequence`, `labels` and `withheld`, from such rows.

    The two parts of a fusion are from one fold, whose head has seen neither.
    """
    whole = whole.select("fold", "sequence", "labels", "withheld")
    count = min(count, int(_MAX_SHARE * whole.height))
    fusions = int(_FUSED_SHARE * count)
    chosen = whole[random.permutation(whole.height)[: count + fusions]]

    fragments = chosen.head(count - fusions)
    lengths = fragments["sequence"].str.len_bytes().to_numpy()
    sizes = np.ceil(lengths * random.uniform(*_FRAGMENT_SHARES, len(lengths))).astype(np.int64)
    # A third each keep the domain's start, its end and some middle part.
    starts = (np.clip(random.uniform(-1, 2, len(lengths)), 0, 1) * (lengths - sizes)).astype(int)
    fragments = fragments.with_columns(
        pl.col("sequence").str.slice(pl.Series(starts), pl.Series(sizes))
    )
    fused = (
        chosen.slice(count - fusions)
        .group_by("fold", pair=pl.int_range(pl.len()).over("fold") // 2, maintain_order=True)
        .agg(pl.col("sequence").str.join(), pl.col("labels").explode(), pl.col("withheld").any())
        .filter(pl.col("labels").list.len() == 2)
    )
    return pl.concat([fragments, fused.drop("pair")])
