"""The job that faults are aimed at: `foldkin.annotate`, paced by sleeps, logging each step.

Only the pace and the sizes of shards differ from a real run, so that a few seconds of a nearly idle
processor hold dozens of commits, and every stage lasts long enough to be hit.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import foldkin
from foldkin.classification import Classifier
from foldkin.errors import FoldkinError
from foldkin.pipeline import classifying, delivery, embedding, rows
from foldkin.tables import write_table
from tests.classification.toys import toy_classifier
from tests.stand_in import StandIn, random_domains

LAYERS = (2, 4)
RELEASE = "faults"
STEP_SECONDS = 0.1
DOMAINS = random_domains(600)


def fasta() -> bytes:
    """The domains, some again under other ids, and a record that is rejected."""
    repeats = [(f"again/{name}", DOMAINS[name]) for name in list(DOMAINS)[::30]]
    records = [*DOMAINS.items(), ("rejected", "MK*VL"), *repeats]
    return "".join(f">{name}\n{sequence}\n" for name, sequence in records).encode()


def classifier() -> Classifier:
    model, known = StandIn(), list(DOMAINS.values())[::20]
    prototypes = np.hstack([model.vectors(known, layer) for layer in LAYERS])
    return toy_classifier(prototypes, space=model.space(), layers=LAYERS)


def log_step(stage: str, sequences: Sequence[str] = ()) -> None:
    line = json.dumps({"stage": stage, "time": time.time(), "sequences": list(sequences)})
    # One appending write, so that the lines of several processes never mix.
    with Path(os.environ["FAULTS_STEP_LOG"]).open("ab", buffering=0) as file:
        file.write(f"{line}\n".encode())


@dataclass(frozen=True)
class PacedEncoder(StandIn):
    residues_per_second: float = 20_000

    def embed(self, sequences: Sequence[str], **options: Any) -> dict[int, np.ndarray]:
        log_step("embedding", sequences)
        return super().embed(sequences, **options)


class PacedClassifier(Classifier):
    def score(self, vectors: Mapping[int, np.ndarray], lengths: np.ndarray) -> pl.DataFrame:
        log_step("classifying")
        time.sleep(STEP_SECONDS)
        return super().score(vectors, lengths)


def _paced_export(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for batch in batches:
        yield batch
        log_step("export")
        time.sleep(STEP_SECONDS)


def main() -> None:
    source, store, output, workers = sys.argv[1:]
    logging.basicConfig(format="%(asctime)s %(message)s")
    embedding.SHARD_SECONDS = (STEP_SECONDS, STEP_SECONDS)
    classifying.MAX_SHARD_ROWS = 40
    rows.CALL_BATCH_ROWS = 150
    delivery.write_table = lambda batches, output: write_table(_paced_export(batches), output)
    paced = PacedClassifier(classifier().to_bytes())
    annotate = foldkin.annotate
    log_step("start")
    try:
        annotate(
            source,
            output=output,
            classifier=paced,
            model=PacedEncoder(),
            store=store,
            release=RELEASE,
            workers=int(workers),
        )
    except FoldkinError as error:
        sys.exit(f"error: {error}")
