"""A cascade beside the large classifier alone: ESM-2 650M sees only what 35M does not settle.

    python -m benchmarks.cascade DATA FOLDER

The two stages are calibrated as one classifier, at an error rate of 0.005. DATA and FOLDER are as
for `benchmarks.classifiers`. The speed-up follows from the residues that each encoder would get,
and from both encoders' measured rates.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import foldkin
from benchmarks.annotate import bare_rate
from benchmarks.classifiers import BUNDLED, Study
from benchmarks.tables import show
from foldkin.classification import (
    DEFAULT_MAX_ERROR,
    DEFAULT_UNKNOWN_SHARE,
    Evidence,
    load_classifier,
)
from foldkin.classification.calibration import Calibration

SETTLED = 1e6  # The score of a call that the first stage keeps.


def joint_threshold(small: Evidence, large: Evidence, cut: float) -> float:
    """The second stage's threshold, when the first keeps scores from `cut` up.

    Both were tried on the same known cases, in the same order. The unknown ones are not paired,
    so those that fool the small model are taken to fool the large one most: the best case.
    """
    first, second = (evidence.scores[~evidence.is_unknown, -1] for evidence in (small, large))
    depths = (evidence.depths[~evidence.is_unknown] for evidence in (small, large))
    strangers = -np.sort(-large.scores[large.is_unknown, -1])
    strangers[: (small.scores[small.is_unknown, -1] >= cut).sum()] = SETTLED
    scores = np.append(np.where(first >= cut, SETTLED, second), strangers)
    is_unknown = np.arange(len(scores)) >= len(first)
    is_right = np.zeros(len(scores), bool)
    is_right[~is_unknown] = np.where(first >= cut, *depths) == large.scores.shape[1]
    joint = Calibration(scores, is_right, is_unknown, DEFAULT_UNKNOWN_SHARE)
    return joint.threshold(DEFAULT_MAX_ERROR)


def compare(study: Study) -> Iterator[dict[str, Any]]:
    tested = study.read("test", "test_novel")
    sequences, lengths = dict(tested["id", "sequence"].rows()), tested["length"].to_numpy()
    small, large = classifiers = list(map(load_classifier, BUNDLED))
    assert small.evidence and large.evidence
    scores, is_right, seconds = [], [], []
    for classifier in classifiers:
        vectors = foldkin.embed(sequences, classifier=classifier, **study.stored())["embedding"]
        layers = np.hsplit(vectors.to_numpy(), len(classifier.layers))
        scored = classifier.score(dict(zip(classifier.layers, layers, strict=True)), lengths)
        scores.append(scored["score"].to_numpy())
        is_right.append((scored["superfamily"] == tested["label"]).to_numpy())
        seconds.append(1 / bare_rate(classifier, tested["sequence"], seconds=10))

    is_known = tested.select(pl.col("label").is_in(large.labels)).to_series().to_numpy()
    share = DEFAULT_UNKNOWN_SHARE
    weights = np.where(is_known, (1 - share) / is_known.sum(), share / (~is_known).sum())
    for rate in (None, 0.002, 0.003, 0.004, 0.005):
        cut = small.evidence.calibration(share).threshold(rate) if rate else np.inf
        is_settled = scores[0] >= cut
        threshold = joint_threshold(small.evidence, large.evidence, cut)
        is_accepted = np.where(is_settled, SETTLED, scores[1]) >= threshold
        errors = is_accepted & ~np.where(is_settled, *is_right)
        passed_on = np.average(~is_settled, weights=weights * lengths)
        cost = (seconds[0] if rate else 0) + passed_on * seconds[1]
        yield {
            "35M keeps calls within": rate or "(650M alone)",
            "of `test` accepted": f"{is_accepted[is_known].mean():.1%}",
            "errors": f"{errors.sum()} of {is_accepted.sum()}",
            "residues for 650M": f"{passed_on:.0%}",
            "speed-up": f"{seconds[1] / cost:.2f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    show(compare(Study(options.data, options.folder)))


if __name__ == "__main__":
    main()
