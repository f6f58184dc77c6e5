"""The evidence that committed work is never done again, gathered from outside the job."""

import hashlib
import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from foldkin.storage import Folder
from tests.faults.job import LAYERS


class Ledger:
    """Follows a store's manifests and the job's log of steps, without foldkin's store code.

    `update` fails if the encoder was handed a sequence whose vectors were committed by then, or if
    a row, of vectors or of calls, was committed twice.
    """

    def __init__(self, store: Folder, step_log: Path) -> None:
        self.starts = 0
        self.steps = 0
        self.stage = "start"
        self.commits = 0
        self.embedded = 0  # Sequences handed to the encoder, with repeats.
        self._store = store
        self._step_log = step_log
        self._log_bytes = 0
        self._committed_at: defaultdict[str, dict[bytes, float]] = defaultdict(dict)

    def update(self) -> None:
        # Steps are read first, so that every commit made before them is known.
        steps = self._new_steps()
        while (manifest := self._next_manifest()) is not None:
            self.commits += 1
            # A compaction moves rows, and computes none.
            if not manifest["change"]["removed_shards"]:
                for shard in manifest["change"]["shards"]:
                    self._enter(shard["table"], shard["digests"]["key"], manifest["time"])
        for step in steps:
            self.starts += step["stage"] == "start"
            self.steps += 1
            self.stage = step["stage"]
            self.embedded += len(step["sequences"])
            for sequence in step["sequences"]:
                assert not self._had_vectors(sequence, step["time"]), (
                    f"{sequence} was embedded after its vectors were committed"
                )

    def forget(self, table: str, digests_key: str) -> None:
        """Allow the rows of a shard that is about to be damaged to be made once more."""
        self.update()
        for digest in self._digests(digests_key):
            self._committed_at[table].pop(digest, None)

    def _enter(self, table: str, digests_key: str, time: float) -> None:
        for digest in self._digests(digests_key):
            assert digest not in self._committed_at[table], f"a row of {table} was committed twice"
            self._committed_at[table][digest] = time

    def _had_vectors(self, sequence: str, time: float) -> bool:
        digest = hashlib.sha256(sequence.encode()).digest()[:16]
        layers = [rows for table, rows in self._committed_at.items() if table.startswith("vectors")]
        return sum(rows.get(digest, time) < time for rows in layers) == len(LAYERS)

    def _digests(self, key: str) -> list[bytes]:
        with suppress(FileNotFoundError):  # A `gc` came first, after the job had ended.
            return pl.read_parquet(self._store.read(key))["digest"].to_list()
        return []

    def _next_manifest(self) -> Any:
        with suppress(FileNotFoundError):
            return json.loads(self._store.read(f"manifests/{self.commits + 1:012d}.json"))
        return None

    def _new_steps(self) -> list[Any]:
        text = self._step_log.read_bytes()[self._log_bytes :]
        whole_lines = text[: text.rfind(b"\n") + 1]
        self._log_bytes += len(whole_lines)
        return [json.loads(line) for line in whole_lines.splitlines()]
