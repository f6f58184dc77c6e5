"""Turning an input into a release. It is read whole and checked before the store is touched."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import xxhash

from foldkin.errors import InputError
from foldkin.store.files import parquet_bytes, read_ahead
from foldkin.store.manifests import Catalog, Change, Release, ReleasePart
from foldkin.store.releases import RecordKeys
from foldkin.store.spool import Spool
from foldkin.store.store import Store

# File names and line numbers are left out: the same records are the same release, however saved.
_FINGERPRINTED = ("id", "description", "status", "accession", "family")


class Draft:
    """An input's records, waiting in a spool."""

    def __init__(self, batches: Iterable[pl.DataFrame], spool: Spool) -> None:
        self._spool = spool
        self._parts: list[tuple[int, int, int]] = []  # Rows, and the tickets of its two files.
        keys, id_hashes, fingerprint = [], [], xxhash.xxh3_128()
        for batch, records, sequences, lines in read_ahead(_encode, batches, depth=2):
            self._parts.append((batch.height, spool.add(records), spool.add(sequences)))
            keys.append(RecordKeys.of(batch))
            id_hashes.append(batch["id"].hash().to_numpy())
            fingerprint.update(lines)
        if not keys:
            raise InputError("the input has no sequences.")
        self.keys = RecordKeys.concat(keys)
        self.fingerprint = fingerprint.hexdigest()
        self._refuse_ambiguous_ids(np.concatenate(id_hashes))

    @property
    def default_name(self) -> str:
        return f"input-{self.fingerprint[:12]}"

    @property
    def size(self) -> int:
        """Bytes that the release takes in a store."""
        return self._spool.size

    def is_stored(self, catalog: Catalog, name: str) -> bool:
        """Whether the release `name` holds this input, whole. Refuses a name that is taken."""
        known = catalog.releases.get(name)
        if known and known.fingerprint != self.fingerprint:
            raise InputError(
                f"the release {name!r} already holds other input ({known.records:,} records; this "
                f"one has {len(self.keys.keys):,}). Choose a new name with --release: stored "
                "vectors are reused under any name."
            )
        return known is not None and not known.damaged

    def commit(self, store: Store, name: str) -> None:
        """Make this input the release `name`, unless it already is."""
        if self.is_stored(store.catalog, name):
            return

        def upload(part: tuple[int, int, int]) -> ReleasePart:
            rows, *tickets = part
            records, sequences = (
                store.files.write(f"releases/{self.fingerprint[:16]}", self._spool.read(ticket))
                for ticket in tickets
            )
            return ReleasePart(rows=rows, records=records, sequences=sequences)

        release = Release(
            name=name,
            fingerprint=self.fingerprint,
            records=len(self.keys.keys),
            rejected=self.keys.keys.null_count(),
            unique=int(self.keys.distinct.sum()),
            parts=list(read_ahead(upload, self._parts, depth=4)),
        )
        store.commit(lambda now: None if self.is_stored(now, name) else Change(releases=[release]))

    def _refuse_ambiguous_ids(self, id_hashes: np.ndarray) -> None:
        ordered = np.sort(id_hashes)
        repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()
        suspects = (
            pl.DataFrame({"hash": id_hashes, "key": self.keys.keys})
            .filter(pl.col("hash").is_in(repeated) & pl.col("key").is_not_null())
            .unique()
            .filter(pl.col("hash").is_duplicated())["hash"]
            .implode()
        )
        if not suspects.list.len().item():
            return
        # Two ids can share a hash, so the ids themselves decide.
        seen: pl.DataFrame | None = None
        for _, ticket, _ in self._parts:
            found = pl.read_parquet(
                self._spool.read(ticket), columns=["id", "digest", "source", "line"]
            ).filter(pl.col("id").hash().is_in(suspects) & pl.col("digest").is_not_null())
            seen = found if seen is None else pl.concat([seen, found])
            seen = seen.unique(["id", "digest"], keep="first", maintain_order=True)
            clashes = seen.filter(pl.col("id").is_duplicated())
            if clashes.height:
                name = clashes["id"][0]
                places = clashes.filter(id=name).head(2).select("source", "line").rows()
                where = " and ".join(f"{source} line {line}" for source, line in places)
                raise InputError(
                    f"the id {name!r} has two different sequences, at {where}. An id is the first "
                    "word of a header: rename or remove one of the two."
                )


def _encode(batch: pl.DataFrame) -> tuple[pl.DataFrame, bytes, bytes, bytes]:
    fields = [*(pl.col(name) for name in _FINGERPRINTED), pl.col("digest").bin.encode("hex")]
    line = pl.concat_str([field.fill_null("") for field in fields], separator="\t") + "\n"
    return (
        batch,
        parquet_bytes(batch.drop("sequence")),
        parquet_bytes(batch.select("sequence")),
        batch.select(line.str.join().cast(pl.Binary)).item(),
    )
