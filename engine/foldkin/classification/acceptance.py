"""From a classifier's scores to the calls that a run accepts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldkin.classification.calibration import Calibration, Evidence
from foldkin.classification.hierarchy import Hierarchy
from foldkin.classification.logistic import sigmoid
from foldkin.errors import InputError

DEFAULT_MAX_ERROR = 0.005
DEFAULT_UNKNOWN_SHARE = 0.3

CALL_SCHEMA = pl.Schema(
    {
        "superfamily": pl.String,
        "probability": pl.Float32,
        "expected_error": pl.Float32,
        "accepted": pl.Boolean,
        "sure_label": pl.String,
        "nearest": pl.String,
        "nearest_similarity": pl.Float32,
    }
)


def score_schema(levels: int) -> pl.Schema:
    """What a classifier finds before any rule applies, which is what a store keeps."""
    return pl.Schema(
        {
            "superfamily": pl.String,
            **{f"score_{level}": pl.Float32 for level in range(1, levels)},
            "score": pl.Float32,
            "nearest": pl.String,
            "nearest_similarity": pl.Float32,
        }
    )


@dataclass(frozen=True)
class Rule:
    """Which calls to accept. `foldkin.annotate` describes the settings."""

    max_error: float = DEFAULT_MAX_ERROR
    unknown_share: float = DEFAULT_UNKNOWN_SHARE
    min_probability: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.max_error < 1:
            raise InputError(
                f"--max-error is a rate between 0 and 1, such as 0.01, not {self.max_error}."
            )
        if not 0 <= self.unknown_share < 1:
            raise InputError(
                f"--unknown-share must be at least 0 and below 1, not {self.unknown_share}."
            )
        if self.min_probability is not None and not 0 <= self.min_probability < 1:
            raise InputError(
                f"--min-probability must be at least 0 and below 1, not {self.min_probability}."
            )


class Judge:
    """Applies one rule to the scores of one classifier, which has no `evidence` if uncalibrated."""

    def __init__(
        self, name: str, hierarchy: Hierarchy, evidence: Evidence | None, rule: Rule
    ) -> None:
        if evidence and rule.min_probability is not None:
            raise InputError(
                f"--min-probability is for uncalibrated classifiers, and {name} is calibrated. "
                "Give --max-error, or filter the `probability` column."
            )
        self._name = name
        self._hierarchy = hierarchy
        self._evidence = evidence
        self._rule = rule
        self._calibration: Calibration | None = None
        if evidence:
            self._calibration = evidence.calibration(rule.unknown_share)

    def decide(self, scored: pl.DataFrame) -> pl.DataFrame:
        """Map rows of `score_schema` to rows of `CALL_SCHEMA`. Null rows are not accepted."""
        scores = scored["score"].to_numpy()
        if self._calibration:
            probability = self._calibration.probability(scores)
            error = pl.Series(self._calibration.expected_error(scores))
            accepted = pl.col("expected_error") <= self._rule.max_error
        else:
            probability, error = sigmoid(scores), pl.Series([None] * len(scores), dtype=pl.Float32)
            least = self._rule.min_probability
            accepted = pl.lit(False) if least is None else pl.col("probability") > least
        is_called = pl.col("superfamily").is_not_null()
        calls = scored.with_columns(
            probability=pl.when(is_called).then(pl.Series(probability)),
            expected_error=pl.when(is_called).then(error),
        ).with_columns(accepted=accepted.fill_null(False))

        hierarchy = self._hierarchy
        classes = pl.col("superfamily").cast(pl.Enum(hierarchy.labels)).to_physical()
        sure = [
            pl.when(pl.col(f"score_{level}") >= threshold).then(
                pl.lit(pl.Series(hierarchy.nodes[level - 1])).gather(classes)
            )
            for level, threshold in self._thresholds_above.items()
        ]
        sure_label = pl.coalesce(pl.when("accepted").then("superfamily"), *sure)
        return calls.with_columns(sure_label=sure_label).select(CALL_SCHEMA.names())

    @property
    def error_bound(self) -> float | None:
        """A 95% upper bound on the error among accepted calls; None if none is promised."""
        return self._calibration.error_bound(self._rule.max_error) if self._calibration else None

    @property
    def refusal(self) -> str | None:
        """Why no call at all can be accepted, or None if some can."""
        rule = self._rule
        if not (self._calibration and self._evidence):
            if rule.min_probability is not None:
                return None
            return (
                f"{self._name} is not calibrated, so it states no error rate and accepts no call. "
                "Run `foldkin calibrate`, or give --min-probability (CATHe's rule is 0.9)."
            )
        if self.error_bound is not None:
            return None
        start = f"{self._name} can accept no call at an error rate of {rule.max_error:g}"
        if rule.unknown_share and not self._evidence.is_unknown.any():
            return (
                f"{start}: it was calibrated on no domain of a superfamily new to it. Add some to "
                "the held-out domains, or give --unknown-share 0 if the input holds none."
            )
        return (
            f"{start}: with {rule.unknown_share:.0%} of the input unknown, the lowest rate that "
            f"its calibration supports is {self._calibration.lowest_error:.3g}. Give a --max-error "
            "above that, or calibrate on more held-out domains and more labels."
        )

    @cached_property
    def _thresholds_above(self) -> dict[int, float]:
        """The score that each level above the last needs, deepest first.

        A level is calibrated on the calls that no deeper one took. Those are the harder ones, so
        counting the others too would understate the error of what it reports.
        """
        evidence, rule, thresholds = self._evidence, self._rule, {}
        if evidence:
            taken = np.zeros(len(evidence.scores), bool)
            for level in range(self._hierarchy.levels, 0, -1):
                calibration = evidence.calibration(rule.unknown_share, level, taken)
                thresholds[level] = calibration.threshold(rule.max_error)
                taken |= evidence.scores[:, level - 1] >= thresholds[level]
            del thresholds[self._hierarchy.levels]
        return thresholds
