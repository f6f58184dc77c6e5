"""The error promise under outer cross-validation, at 30%, 60% and 90% unknown superfamilies.

    python -m benchmarks.promise DATA FOLDER [--classifier NAME] [--folds N]

Each outer fold holds out a tenth of the sequence clusters and a tenth of the superfamilies. A whole
classifier is trained and cross-fitted on the rest, and then called on inputs that are drawn from
what was held out. It is not told their unknown share. DATA and FOLDER are as for
`benchmarks.classifiers`, and the test sets are not read. MMseqs2 is needed.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import foldkin
from benchmarks.tables import show
from foldkin.classification import DEFAULT_UNKNOWN_SHARE, Classifier, Rule, load_classifier
from foldkin.evaluation.coverage import STANDARD_RATES
from foldkin.pipeline import RunSettings
from foldkin.pipeline.labelled import embed_for_plan
from foldkin.pipeline.targets import vector_target
from foldkin.training import (
    DEFAULT_VARIANTS,
    find_relatives,
    fit_classifier,
    plan_folds,
    read_labelled,
)
from foldkin.training.plan import FOLDS
from foldkin.training.relatives import Relatives

SHARES = (0.3, 0.6, 0.9)
INPUT_SIZE = 2000


def among(relatives: Relatives, rows: np.ndarray) -> Relatives:
    """The same search's result for some of the rows, numbered anew."""
    pairs = relatives.pairs.to_numpy()
    pairs = np.searchsorted(rows, pairs[np.isin(pairs, rows).all(axis=1)])
    candidates = relatives.candidates[np.isin(relatives.candidates, rows)]
    return Relatives(np.searchsorted(rows, candidates), pl.DataFrame(pairs, ["first", "second"]))


def try_folds(data: Path, folder: Path, like: Classifier, count: int) -> Iterator[pl.DataFrame]:
    """Yield the held-out calls of each outer fold, once for each share and rate."""
    validation = [data / "val.fasta", data / "val_novel.fasta"]
    domains = read_labelled(data / "train.fasta", validation, None)
    relatives = find_relatives(domains, seed=0)
    outer = plan_folds(domains, relatives, variants=0, seed=1)
    target = vector_target(None, like, None, None, None)
    settings = RunSettings(folder / "int8")
    for number, rows in enumerate(outer.folds[:count]):
        inner, cases = domains[rows], outer.cases.filter(fold=number)
        inner = inner.with_columns(is_training=True)
        plan = plan_folds(inner, among(relatives, rows), variants=DEFAULT_VARIANTS, seed=0)
        metadata = like.metadata.model_copy(
            update={"labels": tuple(inner["label"].unique().sort())}
        )
        with embed_for_plan(inner, plan, target, settings) as (_, vectors):
            classifier = fit_classifier(metadata, "cosine", inner, vectors, plan, seed=0)
        held_out = dict(domains[cases["row"]]["id", "sequence"].rows())
        table = foldkin.embed(held_out, classifier=like, store=settings.store)
        yield from judge_cases(classifier, cases, table["embedding"].to_numpy())


def judge_cases(
    classifier: Classifier, cases: pl.DataFrame, matrix: np.ndarray
) -> Iterator[pl.DataFrame]:
    layers = dict(zip(classifier.layers, np.hsplit(matrix, len(classifier.layers)), strict=True))
    scored, truth = (
        classifier.score(layers, cases["length"].to_numpy()),
        cases["labels"].list.first(),
    )
    is_unknown = ~truth.is_in(classifier.labels).to_numpy()
    assert classifier.evidence
    for share in SHARES:
        weights = np.where(is_unknown, share / is_unknown.sum(), (1 - share) / (~is_unknown).sum())
        drawn = np.random.default_rng(0).choice(scored["score"], INPUT_SIZE, p=weights)
        used = classifier.evidence.share_shown(drawn, DEFAULT_UNKNOWN_SHARE)
        for rate in STANDARD_RATES:
            rule = Rule(rate, used or DEFAULT_UNKNOWN_SHARE)
            calls = classifier.judge(rule).decide(scored)
            yield calls.select(
                "accepted",
                is_wrong=pl.col("superfamily") != truth,
                is_unknown=pl.Series(is_unknown),
                weight=pl.Series(weights),
                share=share,
                used=rule.unknown_share,
                rate=rate,
            )


def sum_up(calls: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for (share, rate), rows in calls.group_by("share", "rate", maintain_order=True):
        accepted = rows.filter("accepted")
        wrong, total = accepted.filter("is_wrong")["weight"], accepted["weight"].sum()
        error = (
            f"{wrong.sum() / total:.2%} ± {(wrong**2).sum() ** 0.5 / total:.2%}" if total else ""
        )
        yield {
            "unknown": f"{share:.0%}",
            "share used": f"{rows['used'].mean():.0%}",
            "rate": rate,
            "known accepted": f"{rows.filter(is_unknown=False)['accepted'].mean():.1%}",
            "errors": f"{len(wrong)} of {accepted.height:,}",
            "error at that share": error,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--classifier", default="cath-esm2-35m", help="whose model and layers")
    parser.add_argument("--folds", type=int, default=FOLDS, help="outer folds to run, of ten")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("foldkin").setLevel(logging.INFO)
    like = load_classifier(options.classifier)
    show(sum_up(pl.concat(try_folds(options.data, options.folder, like, options.folds))))


if __name__ == "__main__":
    main()
