"""Filling a job's vector tables from a file, in place of the embedding stage."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldkin.encoders import Precision
from foldkin.errors import InputError
from foldkin.importing import Agreement, VectorFile, choose_sample, kind_of, match_names
from foldkin.importing.agreement import LANDMARKS
from foldkin.importing.names import NAMING_COLUMNS
from foldkin.pipeline.embedding import EmbeddingStage
from foldkin.pipeline.models import ModelHandle
from foldkin.pipeline.progress import meter
from foldkin.store import Change, Job, Store, locate
from foldkin.store.files import MAX_SHARD_ROWS, MAX_SHARD_VALUES
from foldkin.store.locations import as_keys
from foldkin.store.manifests import Catalog
from foldkin.store.releases import read_columns, read_sequences

logger = logging.getLogger(__name__)

_MATCH_BATCH_ROWS = 2**21
_KIND_NAMES = {"rare": "with rare residues", "long": "longer than the model's window"}


@dataclass
class Verdict:
    """What is known of a file's vectors. Unchecked ones get the least trust that a store knows."""

    precision: Precision = "int8"
    checked: int = 0
    distance: float | None = None


class Import:
    """One file's vectors on their way into a store: `check` or `vouch`, and then `write`."""

    def __init__(self, store: Store, job: Job, file: VectorFile, model: ModelHandle) -> None:
        self._store, self._job, self._file = store, job, file
        self._space = store.catalog.spaces[job.space]
        self._release = store.release(job.release)
        self._tables = dict(zip(job.layers, job.vector_tables, strict=True))
        self._stage = EmbeddingStage(store.files, model, self._space, self._tables, "fp32", 0)
        self._verdict = Verdict()
        self._records = self._match()
        self.unused = len(file.names) - self._records["position"].drop_nulls().n_unique()
        self._candidates = self._unambiguous()

    def check(self) -> Verdict:
        """Embed a sample again. Refuse the file, or those kinds of sequence that do not agree."""
        kinds = pl.concat(
            part.select("record", *kind_of(self._space.window))
            for part in self._sequences(self._candidates)
        )
        candidates = self._candidates.join(kinds, on="record", maintain_order="left")
        sample = choose_sample(candidates, self._space.window)
        usable, imported = self._read(sample, self._file.read(sample["position"].to_numpy()))
        if usable.is_empty():
            raise InputError(f"{self._file.source}: {self._explain_unusable(sample)}")
        sequences = pl.concat(self._sequences(usable))
        usable = usable.join(sequences, on="record", maintain_order="left")
        computed, landmarks = np.split(
            self._embed([*usable["sequence"], *LANDMARKS]), [usable.height]
        )

        agreements, faults = {}, {}
        for kind in usable["kind"].unique().sort():
            rows = np.flatnonzero(usable["kind"] == kind)
            agreement = Agreement.between(imported[rows], computed[rows], landmarks)
            if agreement.passes:
                agreements[kind] = agreement
            else:
                worst = self._name(usable[int(rows[agreement.worst_row])])
                faults[kind] = f"{len(rows)} that were embedded again are {agreement}. "
                faults[kind] += f"The worst is {worst!r}."
        if "plain" in faults or not agreements:
            raise InputError(
                f"the vectors of {self._file.source} are not those of {self._space} at layers "
                f"{list(self._tables)}: {next(iter(faults.values()))} Nothing was imported. Give "
                "the model, pooling, layers and sequences that the file was made with."
            )
        for kind, fault in faults.items():
            logger.warning("Vectors of sequences %s are left out: %s", _KIND_NAMES[kind], fault)
        self._candidates = candidates.filter(pl.col("kind").is_in(list(agreements)))
        loosest = max(agreements.values(), key=lambda agreement: agreement.worst)
        self._verdict = Verdict(loosest.precision, usable.height, loosest.worst)
        return self._verdict

    def vouch(self) -> Verdict:
        """Take the user's word for the space, and note that in the store for later runs."""

        def marked(now: Catalog) -> Change | None:
            sound = set(self._tables.values()) - set(now.unchecked)
            if any(shard.table in sound for shard in now.shards.values()):
                raise InputError(
                    f"{self._store.uri} holds vectors of {self._space} that are known to be right, "
                    "and unchecked ones must not join them. Give them a store of their own."
                )
            return Change(unchecked=sorted(sound)) if sound else None

        first = self._candidates.head(1)
        self._read(first, self._file.read(first["position"].to_numpy()))  # Refuses another width.
        self._store.commit(marked)
        return self._verdict

    def write(self) -> int:
        """Commit the rows that the store lacks at their precision. Returns how many sequences."""
        store, precision = self._store, self._verdict.precision
        keys = as_keys(self._candidates["digest"])
        lacks = {t: ~locate(store, t, keys, precision).found for t in self._tables.values()}
        wanted = self._candidates.with_columns(**lacks).filter(pl.any_horizontal(*lacks))
        arrays = self._file.read(wanted["position"].to_numpy())
        width = self._space.width * len(self._tables)
        imported = 0
        if self._job.id not in store.catalog.jobs:
            store.record_job(self._job)
        with meter("importing", "vectors", wanted.height) as advance:
            for part in wanted.iter_slices(max(1, min(MAX_SHARD_ROWS, MAX_SHARD_VALUES // width))):
                rows, vectors = self._read(part, arrays)
                if rows.height:
                    by_layer = dict(zip(self._tables, vectors.swapaxes(0, 1), strict=True))
                    store.commit(Change(shards=self._stage.store(rows, by_layer, precision)))
                if rows.height < part.height:
                    logger.warning(
                        "Vectors that are left out: %d; %s",
                        part.height - rows.height,
                        self._explain_unusable(part.join(rows, on="record", how="anti")),
                    )
                imported += rows.height
                advance(part.height)
        return imported

    def finish(self) -> pl.Series:
        """Record how far the job has come. Returns the records whose sequence lacks a vector."""
        keys = as_keys(self._records["digest"])
        found = [locate(self._store, table, keys).found for table in self._tables.values()]
        missing = self._records.filter(~np.logical_and.reduce(found))
        self._store.record_job(self._job.model_copy(update={"finished": missing.is_empty()}))
        return missing.unique("digest", keep="first", maintain_order=True)["record"]

    def id_of(self, record: int) -> str:
        batches = read_columns(self._store.files, self._release, ["id"], _MATCH_BATCH_ROWS)
        batch, row = divmod(record, _MATCH_BATCH_ROWS)
        return next(ids["id"][row] for number, ids in enumerate(batches) if number == batch)

    def _match(self) -> pl.DataFrame:
        """`record`, `digest`, `length` and `position` in the file, for each usable record."""
        columns = ["digest", "length", *NAMING_COLUMNS]
        records = pl.concat(
            batch.select("digest", "length", match_names(batch, self._file.names))
            for batch in read_columns(self._store.files, self._release, columns, _MATCH_BATCH_ROWS)
        )
        return records.with_row_index("record").drop_nulls("digest")

    def _unambiguous(self) -> pl.DataFrame:
        """One vector for each sequence that has any, in the file's order."""
        pairs = self._records.drop_nulls("position").unique(["position", "digest"], keep="first")
        is_shared = pl.col("position").is_duplicated()
        if (shared := pairs.filter(is_shared).sort("position")).height:
            logger.warning(
                "Vectors left out because their name fits several sequences: %d, first %r.",
                shared["position"].n_unique(),
                self._name(shared),
            )
        if shared.height == pairs.height:
            raise InputError(
                f"no record has a vector of its own in {self._file.source}: the first id is "
                f"{self.id_of(0)!r}, and the file's first name is {self._file.names[0]!r}."
            )
        pairs = pairs.filter(~is_shared).sort("position")
        return pairs.unique("digest", keep="first", maintain_order=True)

    def _sequences(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        wanted = np.zeros(self._release.records, bool)
        wanted[rows["record"].to_numpy()] = True
        for part in read_sequences(self._store.files, self._release, wanted):
            yield part.select("record", "sequence")

    def _embed(self, sequences: list[str]) -> np.ndarray:
        self._stage.prepare()
        _, vectors = self._stage.compute(pl.DataFrame({"sequence": sequences}))
        return np.stack([vectors[layer] for layer in self._tables], axis=1)

    def _read(
        self, rows: pl.DataFrame, arrays: Iterator[np.ndarray]
    ) -> tuple[pl.DataFrame, np.ndarray]:
        """Take an array for each row. Returns the usable rows and (rows, layers, width)."""
        layers, width = len(self._tables), self._space.width
        vectors = np.zeros((rows.height, layers * width), np.float32)
        for index, (length, array) in enumerate(zip(rows["length"], arrays, strict=False)):
            if array.size and array.shape[1] != layers * width:
                raise InputError(
                    f"{self._file.source}: expected {layers * width} numbers for "
                    f"{self._name(rows[index])!r}, as {self._space} gives at layers "
                    f"{list(self._tables)}; found {array.shape[1]}. Give the model and layers that "
                    "the file was made with."
                )
            if array.shape == (1, layers * width):
                vectors[index] = array[0]
            elif array.shape == (length, layers * width) and self._space.pooling == "mean":
                vectors[index] = array.mean(axis=0, dtype=np.float64)
        usable = np.asarray(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))
        return rows.filter(usable), vectors[usable].reshape(-1, layers, width)

    def _explain_unusable(self, rows: pl.DataFrame) -> str:
        return (
            f"{self._name(rows)!r} is not a vector of finite numbers, not all zero, nor for mean "
            f"pooling one such for each of its {rows['length'][0]} residues."
        )

    def _name(self, rows: pl.DataFrame) -> str:
        return self._file.names[rows["position"][0]]
