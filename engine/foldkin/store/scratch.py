"""The store of a run that was given none."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from foldkin.cache import cache_folder
from foldkin.errors import StorageError
from foldkin.store.store import Store

logger = logging.getLogger(__name__)


def scratch_folder(fingerprint: str, work: object) -> Path:
    """The place in the user's cache that the same work on the same input finds again."""
    return cache_folder() / "runs" / xxhash.xxh3_128_hexdigest(f"{fingerprint} {work}".encode())


@contextmanager
def scratch_store(folder: Path) -> Iterator[Store]:
    """A store for one run at a time, which is removed when that run succeeds."""
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.warning("The same job is already running. Waiting for it to end.")
        lock.acquire()
    except OSError as error:
        raise StorageError(
            f"cannot write to the cache {folder.parent}: {error.strerror}. "
            "Set FOLDKIN_CACHE to another folder, or give --store."
        ) from error
    worth_keeping = False
    try:
        store = Store(folder)
        try:
            yield store
        except BaseException:
            worth_keeping = bool(store.catalog.shards)
            raise
    finally:
        if not worth_keeping:
            # Without its manifests a half-removed store is an empty one, not a damaged one.
            for part in (folder / "snapshots", folder / "manifests", folder):
                shutil.rmtree(part, ignore_errors=True)
        lock.release()
