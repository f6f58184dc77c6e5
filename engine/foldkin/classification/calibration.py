"""From confidence scores to probabilities and error rates, at any share of unknown superfamilies.

The evidence is two samples of domains that the head was not fitted on: some of superfamilies that
it knows, which it gets right or wrong, and some of superfamilies that it does not, where every
call is wrong. Weighting the samples by `1 - share` and `share` makes them stand for an input.
"""

from dataclasses import dataclass

import numpy as np

from foldkin.classification.logistic import fit_logistic, sigmoid
from foldkin.errors import InputError

_NORMAL_95 = 1.6448536269514722


@dataclass(frozen=True)
class Evidence:
    """The confidence scores of held-out calls, by outcome, as float32."""

    right: np.ndarray
    wrong: np.ndarray
    """Of domains whose superfamily the head knows."""
    unknown: np.ndarray


class Calibration:
    """What the evidence says about an input with a given share of unknown superfamilies."""

    def __init__(self, evidence: Evidence, unknown_share: float) -> None:
        if not 0 <= unknown_share < 1:
            raise InputError(f"the unknown share must be from 0 to below 1, not {unknown_share}")
        known, unknown = len(evidence.right) + len(evidence.wrong), len(evidence.unknown)
        # A sample that is needed and empty counts as one domain, which is then taken to be wrong.
        known_weight = (1 - unknown_share) / max(known, 1)
        unknown_weight = unknown_share / max(unknown, 1)

        scores = np.concatenate([evidence.right, evidence.wrong, evidence.unknown])
        self._thresholds = np.unique(scores)
        right, wrong, strangers = (
            len(sample) - np.searchsorted(np.sort(sample), self._thresholds)
            for sample in (evidence.right, evidence.wrong, evidence.unknown)
        )
        errors = known_weight * wrong + unknown_weight * strangers
        calls = errors + known_weight * right
        # One more error in each sample than was seen: a threshold is picked where the evidence
        # happens to look good, and this is what pays for that (as in target-decoy searches).
        unseen = known_weight + unknown_weight
        estimates = (errors + unseen) / (calls + unseen)
        if unknown_share and not unknown:
            estimates[:] = 1
        # A call that clears a threshold clears every lower one, so it gets the best of their rates.
        rates = np.minimum.accumulate(estimates)
        self._rates = np.concatenate([[1], rates]).astype(np.float32)

        variance = known_weight**2 * wrong + unknown_weight**2 * strangers
        most = _upper_limit(errors, variance, max(known_weight, unknown_weight))
        self._bounds = most / (most + known_weight * right)

        self._curve = np.array([0.0, -np.inf])
        if known:
            weights = np.repeat([known_weight, unknown_weight], [known, unknown]) * len(scores)
            is_right = np.arange(len(scores)) < len(evidence.right)
            self._curve = fit_logistic(scores[:, None], is_right, weights, ridge=0.1)

    @property
    def lowest_error(self) -> float:
        """The smallest expected error that any call can get."""
        return float(self._rates[-1])

    def probability(self, scores: np.ndarray) -> np.ndarray:
        """The chance that each call is right."""
        return sigmoid(self._curve[0] * scores + self._curve[1]).astype(np.float32)

    def expected_error(self, scores: np.ndarray) -> np.ndarray:
        """The error rate among calls at least as confident: above 0, and falling with the score."""
        return self._rates[np.searchsorted(self._thresholds, scores, side="right")]

    def error_bound(self, max_error: float) -> float | None:
        """A 95% upper bound on the error among calls within `max_error`; None if there are none."""
        within = np.flatnonzero(self._rates[1:] <= max_error)
        return float(self._bounds[within[0]]) if len(within) else None


def _upper_limit(total: np.ndarray, variance: np.ndarray, largest_weight: float) -> np.ndarray:
    """Fay and Feuer's 95% limit for a weighted sum of Poisson counts.

    It is a gamma quantile, here by Wilson and Hilferty's approximation, which is within 1%.
    """
    mean = total + largest_weight
    ninth = (variance + largest_weight**2) / (9 * mean**2)
    return mean * (1 - ninth + _NORMAL_95 * np.sqrt(ninth)) ** 3
