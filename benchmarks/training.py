"""The memory and time of `foldkin train` on a million vectors.

    python -m benchmarks.training FOLDER [--domains 1000000] [--folds 2]

The vectors are the trivial encoder's: 1,024 wide, of 1,774 classes. They take 2 GB a million in
FOLDER and 4 GB in TMPDIR. Folds are fitted one after another, so more cost time and no memory.
"""

import argparse
import tempfile
import zlib
from functools import partial
from pathlib import Path

import foldkin
import foldkin.training.plan
from benchmarks.scale import measure, write_releases
from benchmarks.tables import show
from benchmarks.trivial_encoder import CLASSES, TrivialEncoder
from foldkin.sequences import read_records


def write_sets(folder: Path, domains: int) -> None:
    """Label each generated domain by the class that the encoder will give it."""
    write_releases(folder / "all.fasta", folder / "unused.fasta", domains + 2000)
    with (folder / "train.fasta").open("w") as train, (folder / "val.fasta").open("w") as val:
        sequences = (s for batch in read_records(folder / "all.fasta") for s in batch["sequence"])
        for number, sequence in enumerate(sequences):
            label = zlib.crc32(sequence.encode()) % CLASSES
            (train if number < domains else val).write(f">d{number} {label}\n{sequence}\n")


def train(folder: Path, folds: int) -> None:
    foldkin.training.plan.FOLDS = folds
    classifier = foldkin.train(
        folder / "train.fasta",
        validation=folder / "val.fasta",
        model=TrivialEncoder(),
        store=folder / "store",
        output=folder / "trained.safetensors",
        cross_fit=False,
        variants=0,
    )
    evidence = classifier.evidence
    if not evidence or evidence.depths[~evidence.is_unknown].mean() < 0.99:
        raise SystemExit("the classifier did not learn the classes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--domains", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--folds", type=int, default=2)
    options = parser.parse_args()

    def run(domains: int) -> dict[str, str]:
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            write_sets(Path(name), domains)
            cost = measure(partial(train, Path(name), options.folds))
            size = Path(name, "trained.safetensors").stat().st_size
        return {
            "domains": f"{domains:,}",
            "seconds": f"{cost.seconds:.0f}",
            "peak memory": f"{cost.driver_gb:.2f} GB",
            "classifier": f"{size / 1e6:.0f} MB",
        }

    show(map(run, options.domains))


if __name__ == "__main__":
    main()
