"""The numbered manifests of a store, and the snapshots that spare a reader most of them."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

import xxhash

from foldkin.errors import InputError, RunError
from foldkin.store.files import Files, read_ahead
from foldkin.store.manifests import FORMAT_VERSION, Catalog, Change, Manifest, Sealed, Snapshot

Document = TypeVar("Document", bound=Sealed)


def manifest_key(number: int) -> str:
    return f"manifests/{number:012d}.json"


def snapshot_key(number: int) -> str:
    return f"snapshots/{number:012d}.json"


def _seal(body: bytes) -> bytes:
    return b'{"checksum":"%s",%s' % (xxhash.xxh3_128_hexdigest(body).encode(), body)


def _encode(document: Sealed) -> bytes:
    return _seal(document.model_dump_json(exclude={"checksum"}).encode().removeprefix(b"{"))


class Log:
    """Reads and appends a store's history.

    Manifests are never deleted: a slow writer could otherwise commit under a freed number.
    """

    def __init__(self, files: Files) -> None:
        self._folder = files.folder
        self._run = files.run

    def last_number(self, at_least: int = 0) -> int:
        return max(self._numbers("manifests/", after=manifest_key(at_least)), default=at_least)

    def changes(self, after: int) -> Iterator[Change]:
        """Yield what was committed after manifest `after`, in order."""
        for number, manifest in self._manifests(after):
            if manifest is None:
                raise RunError(
                    f"{manifest_key(number)} in {self._folder.uri} is missing or damaged. "
                    "Run `foldkin verify` on this store, and then this command again."
                )
            yield manifest.change

    def unreadable(self) -> list[int]:
        return [number for number, manifest in self._manifests(0) if manifest is None]

    def append(self, number: int, change: Change) -> bool:
        """Commit `change` as `number`. Returns False if another run took that number."""
        return self._folder.create(manifest_key(number), self._manifest(change))

    def blank(self, number: int) -> None:
        """Replace an unreadable manifest with an empty one, keeping its bytes beside it."""
        key = manifest_key(number)
        with suppress(FileNotFoundError):
            self._folder.write(f"{key}.damaged", self._folder.read(key))
        self._folder.write(key, self._manifest(Change()))

    def snapshot(self, up_to: int = sys.maxsize) -> Catalog:
        """The latest readable snapshot no later than `up_to`, or else the empty catalog."""
        for number in reversed(self.snapshot_numbers()):
            if number <= up_to and (found := self._read(snapshot_key(number), Snapshot)):
                return found.catalog
        return Catalog()

    def snapshot_numbers(self) -> list[int]:
        return self._numbers("snapshots/")

    def write_snapshot(self, catalog: Catalog) -> None:
        self._folder.write(snapshot_key(catalog.number), _encode(Snapshot(catalog=catalog)))

    def _manifest(self, change: Change) -> bytes:
        return _encode(Manifest(run=self._run, time=time.time(), change=change))

    def _manifests(self, after: int) -> Iterator[tuple[int, Manifest | None]]:
        # A listing made during commits can skip a number, so it only gives the range to read.
        numbers = range(after + 1, self.last_number(after) + 1)
        found = read_ahead(lambda n: self._read(manifest_key(n), Manifest), numbers, depth=16)
        return zip(numbers, found, strict=True)

    def _numbers(self, prefix: str, after: str = "") -> list[int]:
        keys = (file.key for file in self._folder.list(prefix, after=after))
        matches = (re.fullmatch(rf"{prefix}(\d{{12}})\.json", key) for key in keys)
        return [int(match[1]) for match in matches if match]

    def _read(self, key: str, kind: type[Document]) -> Document | None:
        """None if the file is missing or damaged."""
        try:
            data = self._folder.read(key)
            version = int(json.loads(data)["format"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{key} in {self._folder.uri} has format {version}, and this foldkin reads "
                f"formats up to {FORMAT_VERSION}. Upgrade foldkin."
            )
        return kind.model_validate_json(data) if data == _seal(data.partition(b",")[2]) else None
