"""Error against coverage: the error rate that was promised, beside the one that was found."""

from dataclasses import replace

import numpy as np
import polars as pl

from foldkin.classification import OTHER, Classifier, Rule

STANDARD_RATES = (0.005, 0.01, 0.05)

_OUTCOME = {
    "accepted": pl.Int64,
    "coverage": pl.Float64,
    "known_coverage": pl.Float64,
    "errors": pl.Int64,
    "unknown_errors": pl.Int64,
    "error": pl.Float64,
    "reweighted_error": pl.Float64,
}
COVERAGE_SCHEMA = pl.Schema({"max_error": pl.Float32, **_OUTCOME})
PROMISE_SCHEMA = pl.Schema(
    {
        "max_error": pl.Float64,
        **_OUTCOME,
        "p_value": pl.Float64,
        "error_bound": pl.Float64,
        "unknown_share": pl.Float64,
    }
)

# No accepted call on a domain of `other` can be right, so it weighs as an unknown one.
_IS_UNKNOWN = ~pl.col("known") | (pl.col("label") == OTHER)


def coverage_curve(calls: pl.DataFrame, unknown_share: float) -> pl.DataFrame:
    """The outcome at each `--max-error` that accepts more calls than a lower one, rising."""
    steps = (
        calls.filter(pl.col("expected_error") < 1)
        .group_by(max_error="expected_error")
        .agg(_counts())
        .sort("max_error")
        .with_columns(pl.exclude("max_error").cum_sum())
    )
    return _with_rates(steps, calls, unknown_share).cast(COVERAGE_SCHEMA)


def check_promise(calls: pl.DataFrame, classifier: Classifier, rule: Rule) -> pl.DataFrame:
    """The outcome of the rule and at the standard rates, and whether chance explains its errors."""
    rates, unknown_share = sorted({*STANDARD_RATES, rule.max_error}), rule.unknown_share
    # An uncalibrated classifier accepts by probability, and is held to the rule's rate.
    within = (
        pl.col("accepted") if rate == rule.max_error else pl.col("expected_error") <= rate
        for rate in rates
    )
    counts = pl.concat(calls.filter(is_within).select(_counts()) for is_within in within)
    trials = zip(counts["errors"], counts["accepted"], rates, strict=True)
    bounds = [classifier.judge(replace(rule, max_error=rate)).error_bound for rate in rates]
    return (
        _with_rates(counts.with_columns(max_error=pl.Series(rates)), calls, unknown_share)
        .with_columns(
            p_value=pl.Series([binomial_tail(*trial) for trial in trials]),
            error_bound=pl.Series(bounds, dtype=pl.Float64),
            unknown_share=unknown_share,
        )
        .cast(PROMISE_SCHEMA)
    )


def binomial_tail(errors: int, calls: int, rate: float) -> float:
    """The chance of at least this many errors, if each call is wrong with chance `rate`."""
    counts = np.arange(1, calls + 1)
    ratios = (calls - counts + 1) / counts * rate / (1 - rate)
    log_chances = calls * np.log1p(-rate) + np.concatenate([[0], np.cumsum(np.log(ratios))])
    return min(1.0, float(np.exp(log_chances[errors:]).sum())) if errors else 1.0


def _counts() -> list[pl.Expr]:
    return [
        pl.len().alias("accepted"),
        (pl.col("superfamily") != pl.col("label")).sum().alias("errors"),
        _IS_UNKNOWN.sum().alias("unknown_errors"),
    ]


def _with_rates(counts: pl.DataFrame, calls: pl.DataFrame, share: float) -> pl.DataFrame:
    unknown = calls.select(_IS_UNKNOWN.sum()).item()
    known = calls.height - unknown
    accepted, errors, strangers = pl.col("accepted"), pl.col("errors"), pl.col("unknown_errors")
    # A kind of domain that is needed and absent makes these NaN, and so the rate null.
    known_weight = (1 - share) / known if known else np.nan
    unknown_weight = share / unknown if unknown else np.nan if share else 0.0

    def weighted(count: pl.Expr) -> pl.Expr:
        return (count - strangers) * known_weight + strangers * unknown_weight

    rates = counts.with_columns(
        coverage=accepted / calls.height,
        known_coverage=(accepted - strangers) / known,
        error=errors / accepted,
        reweighted_error=weighted(errors) / weighted(accepted),
    )
    return rates.fill_nan(None).select(COVERAGE_SCHEMA.names())
