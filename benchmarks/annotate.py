"""`foldkin annotate` as a whole process: beside CATHe's way of working, and beside its own encoder.

    python -m benchmarks.annotate versus LABELLED.fasta CATHE_NETWORK
    python -m benchmarks.annotate overhead INPUT.fasta [--classifier NAME] [--store DIR]

`versus` times the default classifier, with nothing stored, against transformers in fp32 on one
sequence at a time through all layers, followed by CATHe's network. That network is a file from
`foldkin train --head network` on the same model. Models and gate verdicts should be cached already.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tables import show
from foldkin.classification import DEFAULT_CLASSIFIER, Classifier, load_classifier
from foldkin.encoders import load_encoder
from foldkin.sequences import read_records, with_labels

MIN_SPEED_UP = 3
MIN_SHARE_OF_BARE = 0.9


def cathes_way(fasta: Path, network: Path, output: Path) -> None:
    import torch
    import transformers

    classifier, records = load_classifier(network), pl.concat(read_records(fasta))
    tokenizer = transformers.AutoTokenizer.from_pretrained(classifier.space.model)
    model = transformers.EsmModel.from_pretrained(classifier.space.model, add_pooling_layer=False)
    with torch.inference_mode():
        states = (model(**tokenizer(s, return_tensors="pt"))[0] for s in records["sequence"])
        vectors = np.array([state[0, 1:-1].mean(dim=0).numpy() for state in states])
    called = pl.Series(classifier.labels).gather(
        classifier.head.read(vectors).logits.argmax(axis=1)
    )
    records.select("id", superfamily=called).write_csv(output, separator="\t")


def run_timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)
    return time.perf_counter() - start


def bare_rate(classifier: Classifier, sequences: pl.Series, *, seconds: float) -> float:
    """Residues a second of the tuned encoder alone, in one call on a sample that takes so long."""
    encoder, shuffled = load_encoder(classifier.space.model), sequences.shuffle(seed=0).to_list()
    encoder.tune("auto", layers=classifier.layers, pooling=classifier.space.pooling)

    def rate(count: int) -> float:
        start = time.perf_counter()
        encoder.embed(shuffled[:count], layers=classifier.layers, pooling=classifier.space.pooling)
        return sum(map(len, shuffled[:count])) / (time.perf_counter() - start)

    return rate(int(seconds * rate(20) / np.mean(list(map(len, shuffled)))))


def versus(fasta: Path, network: Path, folder: Path) -> bool:
    truth, output = with_labels(pl.concat(read_records(fasta)), None)["label"], folder / "calls.tsv"
    commands = {
        "foldkin annotate": ("foldkin", "annotate", fasta, "-o", output),
        "CATHe's way": ("benchmarks.annotate", "cathe", fasta, network, output),
    }
    results = {}
    for name, command in commands.items():
        seconds = run_timed(*command)
        called = pl.read_csv(output, separator="\t", infer_schema=False)["superfamily"]
        results[name] = seconds, (called == truth).sum() / len(truth)
    show(
        {"": name, "seconds": f"{s:.1f}", "accuracy": f"{a:.1%}"}
        for name, (s, a) in results.items()
    )
    ours, theirs = results.values()
    return theirs[0] >= MIN_SPEED_UP * ours[0] and ours[1] > theirs[1]


def overhead(fasta: Path, name: str, store: Path, summary: Path) -> bool:
    sequences = pl.concat(read_records(fasta))["sequence"]
    bare = bare_rate(load_classifier(name), sequences, seconds=30)
    options = "--classifier", name, "--store", store, "--summary", summary
    seconds = run_timed("foldkin", "annotate", fasta, *options, "-o", summary.with_suffix(".tsv"))
    whole = json.loads(summary.read_text())["residues_embedded"] / seconds
    figures = {"seconds": seconds, "command, residues/s": whole, "bare encoder, residues/s": bare}
    show(
        [
            {key: f"{value:,.0f}" for key, value in figures.items()}
            | {"share": f"{whole / bare:.1%}"}
        ]
    )
    return whole >= MIN_SHARE_OF_BARE * bare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("versus", "overhead", "cathe"))
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--classifier", default=DEFAULT_CLASSIFIER)
    parser.add_argument("--store", type=Path, help="one that lacks the input's vectors")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, is_met = Path(name), True
        if options.part == "cathe":
            cathes_way(*options.files)
        elif options.part == "versus":
            is_met = versus(options.files[0], options.files[1], folder)
        else:
            store = options.store or folder / "store"
            is_met = overhead(options.files[0], options.classifier, store, folder / "run.json")
    sys.exit(None if is_met else "MISSED the target")


if __name__ == "__main__":
    main()
