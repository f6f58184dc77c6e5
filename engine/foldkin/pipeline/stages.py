"""Running the stages of a job on whatever its store still lacks."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import polars as pl

from foldkin.classification import Classifier
from foldkin.execution import Done, Executor, Stage
from foldkin.pipeline.classifying import ClassifyingStage, cut_by_source
from foldkin.pipeline.embedding import EmbeddingStage, ShardCutter
from foldkin.pipeline.models import ModelHandle
from foldkin.pipeline.progress import meter
from foldkin.pipeline.settings import RunSettings
from foldkin.store import Change, Job, LeaseHolder, Locations, Shard, Store, locate
from foldkin.store.manifests import CallSettings
from foldkin.store.releases import RecordKeys, read_sequences


class Stages:
    """Fills a job's tables for one release, and counts what that took."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        holder: LeaseHolder,
        keys: RecordKeys,
        settings: RunSettings,
    ) -> None:
        self._store = store
        self._executor = executor
        self._holder = holder
        self._keys = keys
        self._settings = settings
        self.embedded = np.zeros(len(keys.lengths), bool)
        self.classified = np.zeros(len(keys.lengths), bool)
        self.failures: dict[int, str] = {}  # Reasons, by the first record of the sequence.
        self.workers: set[str] = set()

    def locate(self, table: str, keys: pl.Series | None = None) -> Locations:
        keys = self._keys.keys if keys is None else keys
        return locate(self._store, table, keys, self._settings.narrowest)

    def embed(self, job: Job, model: ModelHandle) -> None:
        tables = dict(zip(job.layers, job.vector_tables, strict=True))
        missing = {table: self._missing(table) for table in tables.values()}
        wanted = np.logical_or.reduce(list(missing.values()))
        residues = int(self._keys.lengths[wanted].sum())
        if not residues:
            return
        space = self._store.catalog.spaces[job.space]
        stage = EmbeddingStage(
            self._store.files, model, space, tables, self._settings.precision, residues
        )
        cutter = ShardCutter(residues, space.width * len(tables), lambda: self._executor.workers)

        def marked(sequences: pl.DataFrame) -> pl.DataFrame:
            records = sequences["record"].to_numpy()
            marks = {table: lacks[records] for table, lacks in missing.items()}
            return sequences.with_columns(length=self._keys.lengths[records], **marks)

        def account(done: Done[list[Shard]], change: Change) -> int:
            size = int(done.shard["length"].sum())
            cutter.observe(size, done.seconds)
            change.rates[job.space] = round(cutter.rate or 0, 1)
            self.embedded[done.shard["record"].to_numpy()] = True
            return size

        sequences = read_sequences(self._store.files, self._store.release(job.release), wanted)
        shards = cutter.cut(map(marked, sequences))
        self._run(stage, shards, account, "embedding", "residues", residues)

    def classify(self, job: Job, calls: CallSettings, classifier: Classifier) -> bool:
        """Returns False, having done nothing, if some vectors are gone since `embed`."""
        records = np.flatnonzero(self._missing(calls.table))
        if not len(records):
            return True
        keys = self._keys.keys.gather(records)
        found = {
            layer: self.locate(table, keys)
            for layer, table in zip(job.layers, job.vector_tables, strict=True)
        }
        if not all(locations.found.all() for locations in found.values()):
            return False
        sources = {layer: locations.shards for layer, locations in found.items()}
        stage = ClassifyingStage(self._store.files, classifier, calls, sources)
        rows = pl.DataFrame({"record": records, "length": self._keys.lengths[records]})
        shards = cut_by_source(rows, found, classifier.space.width, self._executor.workers)

        def account(done: Done[list[Shard]], change: Change) -> int:
            self.classified[done.shard["record"].to_numpy()] = True
            return done.shard.height

        self._run(stage, shards, account, "classifying", "sequences", len(records))
        return True

    def _missing(self, table: str) -> np.ndarray:
        missing = self._keys.distinct & ~self.locate(table).found
        missing[list(self.failures)] = False
        return missing

    def _run(
        self,
        stage: Stage[list[Shard]],
        shards: Iterable[pl.DataFrame],
        account: Callable[[Done[list[Shard]], Change], int],
        name: str,
        unit: str,
        total: int,
    ) -> None:
        with meter(name, unit, total, partial(setattr, self._holder.lease, "progress")) as advance:

            def commit(finished: list[Done[list[Shard]]]) -> None:
                change = Change(shards=[shard for done in finished for shard in done.result])
                amount = sum(account(done, change) for done in finished)
                self._store.commit(change)
                self.workers.update(done.worker for done in finished)
                advance(amount)

            jobs = list(self._store.catalog.jobs.values())
            known_failures = max((job.failed for job in jobs), default=0)
            for isolated in self._executor.run(stage, shards, commit, known_failures):
                self.failures[isolated.row["record"].item()] = isolated.reason
