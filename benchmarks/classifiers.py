"""CATHe's study on the remote-homology benchmark, and the bundled classifiers' error rates.

    python -m benchmarks.classifiers DATA FOLDER [--classifiers NAME ...] [--parts PART ...]

DATA holds train, val, val_novel, test and test_novel as FASTA files. FOLDER keeps the vectors, so
only the first run embeds: with ESM-2 650M that takes about an hour on two cores. BLAST+ is needed.
"""

import argparse
import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import foldkin
from benchmarks.tables import show
from foldkin.classification import DEFAULT_UNKNOWN_SHARE, Classifier, load_classifier
from foldkin.evaluation.coverage import STANDARD_RATES, binomial_tail
from foldkin.evaluation.metrics import METRICS
from foldkin.pipeline import RunSettings
from foldkin.pipeline.labelled import embed_for_plan
from foldkin.pipeline.targets import vector_target
from foldkin.sequences import read_records, with_labels
from foldkin.training import fit_classifier, plan_holdout, read_labelled
from tests.classification.junk import KINDS

BUNDLED = ("cath-esm2-35m", "cath-esm2-650m")
PRECISIONS = ("int8", "bf16", "fp32")
JUNK, FUSIONS = 2000, 400


@dataclass
class Study:
    data: Path
    folder: Path

    def read(self, *names: str) -> pl.DataFrame:
        paths = [self.data / f"{name}.fasta" for name in names]
        return with_labels(pl.concat(read_records(paths)), None)

    def stored(self, precision: str = "int8") -> dict[str, Any]:
        """A store for each precision, since one store would serve all with its widest vectors."""
        return {"store": self.folder / precision, "precision": precision}

    def methods(self, classifiers: list[Classifier]) -> Iterator[dict[str, Any]]:
        """The paper's table, for all superfamilies and for the 50 with most training domains."""
        sets = [self.read(name) for name in ("train", "val", "test")]
        largest = sets[0]["label"].value_counts().sort("count", "label", descending=[True, False])
        top = [rows.join(largest.head(50), on="label", how="semi") for rows in sets]
        for scope, (train, val, test) in (
            ("all", map(_inputs, sets)),
            ("top 50", map(_inputs, top)),
        ):
            for bundled in classifiers:
                fitted = {"foldkin, `train` alone": self._one_head(train, val, bundled)}
                if scope == "all":
                    fitted = {"foldkin, bundled": bundled, **fitted}
                for head in ("network", "logistic"):
                    fitted[f"CATHe's {head}"] = self._papers(head, train, val, bundled)
                for method, classifier in fitted.items():
                    baselines = method == "foldkin, `train` alone"
                    result = foldkin.evaluate(
                        test,
                        classifier=classifier,
                        train=train,
                        baselines=baselines,
                        **self.stored(),
                    )
                    levels = result.levels.filter(method=classifier.name)["accuracy"]
                    for number, row in enumerate(result.methods.to_dicts()):
                        has_encoder = not number or row["method"] == "nearest_neighbour"
                        if not has_encoder and bundled is not classifiers[-1]:
                            continue
                        yield {
                            "superfamilies": f"{scope} ({row['domains']:,} domains)",
                            "encoder": _encoder(bundled) if has_encoder else "",
                            "method": row["method"] if number else method,
                            **{metric: _interval(row, metric) for metric in METRICS},
                            "C, A, T": ""
                            if number
                            else ", ".join(f"{100 * a:.1f}" for a in levels[:3]),
                        }

    def promise(self, classifiers: list[Classifier]) -> Iterator[dict[str, Any]]:
        """Errors among accepted calls on `test` and `test_novel`, beside the paper's rule."""
        train, val = _inputs(self.read("train")), _inputs(self.read("val"))
        tested = _inputs(self.read("test", "test_novel"))
        for bundled in classifiers:
            network = self._papers("network", train, val, bundled)
            plain = Classifier.from_parts(network.metadata, network.head)
            runs = [("CATHe's network, p > 0.9", "int8", plain, 0.9)]
            runs += [("foldkin", precision, bundled, None) for precision in PRECISIONS]
            for method, precision, classifier, least in runs:
                result = foldkin.evaluate(
                    tested, classifier=classifier, min_probability=least, **self.stored(precision)
                )
                for row in result.promise.filter(pl.col("accepted") > 0).to_dicts():
                    yield {
                        "encoder": _encoder(bundled),
                        "method": method,
                        "precision": precision,
                        "accuracy": f"{result.methods['accuracy'][0]:.1%}",
                        "rate": row["max_error"],
                        "of `test` accepted": f"{row['known_coverage']:.1%}",
                        "errors": f"{row['errors']} of {row['accepted']} ({row['error']:.2%})",
                        "p": f"{row['p_value']:.2g}",
                        "at 30% unknown": f"{row['reweighted_error']:.2%}",
                    }

    def odd_inputs(self, classifiers: list[Classifier]) -> Iterator[dict[str, Any]]:
        """Junk, halves and fusions, and the levels reported in place of an unsure superfamily."""
        tested, random = self.read("test", "test_novel"), np.random.default_rng(0)
        domains = tested.select("sequence", "label").rows()
        spoilers = [KINDS[kind] for kind in ("shuffled", "reversed", "few_residues", "repeat")]
        pairs = random.permutation(len(domains))[: 2 * FUSIONS].reshape(-1, 2)
        inputs = {
            "junk": [
                (spoilers[n % 4](domains[n % len(domains)][0], random), []) for n in range(JUNK)
            ],
            "halves": [
                (
                    sequence[: len(sequence) // 2] if n % 2 else sequence[len(sequence) // 2 :],
                    [label],
                )
                for n, (sequence, label) in enumerate(domains)
            ],
            "fusions": [
                (domains[a][0] + domains[b][0], [domains[a][1], domains[b][1]]) for a, b in pairs
            ],
            "whole domains: levels above the superfamily": [(s, [label]) for s, label in domains],
        }
        for bundled, (name, cases) in product(classifiers, inputs.items()):
            sequences = {str(number): sequence for number, (sequence, _) in enumerate(cases)}
            # A measured share is higher for such input, which makes refusing easier.
            for share in (None, DEFAULT_UNKNOWN_SHARE) if name in ("junk", "halves") else (None,):
                row = {"encoder": _encoder(bundled), "input": f"{len(cases):,} {name}"}
                row["unknown share"] = f"fixed at {share}" if share else "default"
                for rate in STANDARD_RATES:
                    options = {"max_error": rate, "unknown_share": share, **self.stored()}
                    calls = foldkin.annotate(sequences, classifier=bundled, **options)
                    row[f"at {rate}"] = _claims(calls, cases, rate, are_levels="level" in name)
                yield row

    def _papers(self, head: Any, train: Any, val: Any, like: Classifier) -> Classifier:
        """The paper's recipe on the same encoder: the mean of the last layer."""
        file = self.folder / f"{like.name}-{head}-{len(train)}.safetensors"
        if not file.exists():
            options = {"model": like.space.model, "head": head, "variants": 0, **self.stored()}
            foldkin.train(train, validation=val, output=file, **options)
        return load_classifier(file)

    def _one_head(self, train: Any, val: Any, like: Classifier) -> Classifier:
        """foldkin's head on exactly what the paper's models are fitted on, and without folds."""
        domains = read_labelled(train, val, None)
        plan = plan_holdout(domains, variants=0, seed=0)
        labels = tuple(domains.filter("is_training")["label"].unique().sort())
        metadata = like.metadata.model_copy(update={"labels": labels, "provenance": None})
        target, settings = vector_target(None, like, None, None, None), RunSettings(**self.stored())
        with embed_for_plan(domains, plan, target, settings) as (_, vectors):
            return fit_classifier(metadata, "cosine", domains, vectors, plan, seed=0)


def _claims(
    calls: pl.DataFrame, cases: list[tuple[str, list[str]]], rate: float, *, are_levels: bool
) -> str:
    """Count the accepted calls, or else the sure levels of the others, and those that are wrong."""
    claims = [
        any(f"{truth}.".startswith(f"{label}.") for truth in truths)
        for (label, accepted), (_, truths) in zip(
            calls["sure_label", "accepted"].rows(), cases, strict=True
        )
        if label and accepted != are_levels
    ]
    errors = claims.count(False)
    if not (claims and cases[0][1]):
        return f"{len(claims)} accepted"
    return f"{errors} of {len(claims)} wrong, p = {binomial_tail(errors, len(claims), rate):.2g}"


def _inputs(records: pl.DataFrame) -> dict[str, str]:
    return dict(zip(records["id"] + " " + records["label"], records["sequence"], strict=True))


def _encoder(classifier: Classifier) -> str:
    return classifier.name.rpartition("-")[2].upper()


def _interval(row: dict[str, float], metric: str) -> str:
    value, low, high = (100 * row[metric + end] for end in ("", "_low", "_high"))
    return f"{value:.1f} ± {(high - low) / 2:.1f}"


def main() -> None:
    parts = ("methods", "promise", "odd_inputs")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--classifiers", nargs="+", default=BUNDLED)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", stream=sys.stderr)
    logging.getLogger("foldkin").setLevel(logging.INFO)
    options.folder.mkdir(parents=True, exist_ok=True)
    study = Study(options.data, options.folder)
    classifiers = list(map(load_classifier, options.classifiers))
    for part in options.parts:
        show(getattr(study, part)(classifiers))


if __name__ == "__main__":
    main()
