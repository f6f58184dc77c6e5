"""From confidence scores to probabilities and error rates, at any share of unknown superfamilies.

The evidence is two samples of domains that the head was not fitted on: some of superfamilies that
it knows, which it gets right or wrong, and some of superfamilies that it does not, where every
call is wrong. Weighting the samples by `1 - share` and `share` makes them stand for an input.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldkin.classification.logistic import fit_logistic, sigmoid

_NORMAL_95 = 1.6448536269514722
_ENOUGH_INPUT, _ENOUGH_EVIDENCE = 200, 30
# Of unknown domains. Nearer their median, a small shift in the scores moves many across the line.
_LOW_SHARE = 0.8
_HIGHEST_SHARE = 0.99


@dataclass(frozen=True)
class Evidence:
    """How calls on held-out sequences turned out."""

    scores: np.ndarray
    """(calls, levels) float32."""
    depths: np.ndarray
    """uint8: how many levels of each call were right."""
    is_unknown: np.ndarray
    """Whether the head lacked the sequence's superfamily."""
    keys: np.ndarray
    """uint64: the `sequence_keys` of whole domains, and 0 for fragments and fusions."""

    def calibration(
        self, unknown_share: float, level: int | None = None, taken: np.ndarray | None = None
    ) -> "Calibration":
        """Calibrate a level, counted from 1 and by default the last, without the `taken` calls."""
        level = level or self.scores.shape[1]
        scores = self.scores[:, level - 1]
        if taken is not None:
            scores = np.where(taken, -np.inf, scores)
        return Calibration(scores, self.depths >= level, self.is_unknown, unknown_share)

    def share_shown(self, scores: np.ndarray, assumed: float) -> float | None:
        """The unknown share of an input with these scores, if it is clearly above `assumed`.

        Below some score lie most unknown domains and few known ones, so the input's share of
        such scores tells how the two are mixed. The estimate errs upwards.
        """
        # Fragments score lower. Counting them would make unknown domains seem fewer.
        own, is_unknown = self.scores[self.keys > 0, -1], self.is_unknown[self.keys > 0]
        known, unknown = own[~is_unknown], own[is_unknown]
        if len(scores) < _ENOUGH_INPUT or min(len(known), len(unknown)) < _ENOUGH_EVIDENCE:
            return None
        samples = scores, known, unknown
        line = np.quantile(unknown, _LOW_SHARE, method="lower")
        low = np.array([np.mean(sample <= line) for sample in samples])
        if (gap := low[2] - low[1]) <= 0:
            return None
        share = min((low[0] - low[1]) / gap, 1)
        variances = low * (1 - low) / [len(sample) for sample in samples]
        error = np.sqrt(variances @ [1, (1 - share) ** 2, share**2]) / gap
        cautious = min(float(np.ceil(100 * (share + error))) / 100, _HIGHEST_SHARE)
        return cautious if share - _NORMAL_95 * error > assumed < cautious else None


class Calibration:
    """What calls at one level say about an input with a given share of unknown superfamilies.

    A score that is not finite is a barred call: probability 0, expected error 1.
    """

    def __init__(
        self, scores: np.ndarray, is_right: np.ndarray, is_unknown: np.ndarray, unknown_share: float
    ) -> None:
        counts = np.bincount(is_unknown, minlength=2)
        weights = np.array([1 - unknown_share, unknown_share]) / np.maximum(counts, 1)
        is_open = np.isfinite(scores)
        self._thresholds = np.unique(scores[is_open])

        def clearing(outcome: np.ndarray) -> np.ndarray:
            """(thresholds, 2): how many such calls clear each, of known and of unknown domains."""
            samples = (np.sort(scores[outcome & kind]) for kind in (~is_unknown, is_unknown))
            return np.column_stack([len(s) - np.searchsorted(s, self._thresholds) for s in samples])

        mistakes = clearing(is_open & ~is_right)
        errors, successes = mistakes @ weights, clearing(is_open & is_right) @ weights
        # A threshold gets picked where the evidence happens to look good. Counting one error more
        # than was seen pays for that, as in target-decoy searches. It has an error's mean weight.
        unseen = (mistakes + 1) @ weights**2 / ((mistakes + 1) @ weights)
        estimates = (errors + unseen) / (errors + unseen + successes)
        if unknown_share and not counts[1]:
            estimates[:] = 1
        # A call that clears a threshold clears every lower one, so it gets the best of their rates.
        self._rates = np.minimum.accumulate(np.append(1, estimates)).astype(np.float32)

        most = _upper_limit(errors, mistakes @ weights**2, weights.max())
        self._bounds = most / (most + successes)
        shares = weights[is_unknown.astype(np.intp)] * len(scores)
        self._open_calls = scores[is_open, None], is_right[is_open], shares[is_open]

    @property
    def lowest_error(self) -> float:
        """The smallest expected error that any call can get."""
        return float(self._rates[-1])

    def probability(self, scores: np.ndarray) -> np.ndarray:
        """The chance that each call is right."""
        is_open, (slope, intercept) = np.isfinite(scores), self._curve
        chance = sigmoid(slope * np.where(is_open, scores, 0) + intercept)
        return (chance * is_open).astype(np.float32)

    def expected_error(self, scores: np.ndarray) -> np.ndarray:
        """The error rate among calls at least as confident: above 0, and falling with the score."""
        cleared = np.searchsorted(self._thresholds, scores, side="right")
        return self._rates[cleared * np.isfinite(scores)]

    def threshold(self, max_error: float) -> float:
        """The lowest score whose expected error is within `max_error`; infinite if none is."""
        within = self._thresholds[self._rates[1:] <= max_error]
        return float(within[0]) if len(within) else np.inf

    def error_bound(self, max_error: float) -> float | None:
        """A 95% upper bound on the error among calls within `max_error`; None if there are none."""
        within = self._bounds[self._rates[1:] <= max_error]
        return float(within[0]) if len(within) else None

    @cached_property
    def _curve(self) -> np.ndarray:
        if not len(self._thresholds):
            return np.array([0, -np.inf])
        return fit_logistic(*self._open_calls, ridge=0.1)


def _upper_limit(total: np.ndarray, variance: np.ndarray, largest_weight: float) -> np.ndarray:
    """Fay and Feuer's 95% limit for a weighted sum of Poisson counts.

    It is a gamma quantile, here by Wilson and Hilferty's approximation, which is within 1%.
    """
    mean = total + largest_weight
    ninth = (variance + largest_weight**2) / (9 * mean**2)
    return mean * (1 - ninth + _NORMAL_95 * np.sqrt(ninth)) ** 3
