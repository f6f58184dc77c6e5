"""Finding the files that neither the catalog nor a running job can still use."""

import time

from foldkin.storage import PARTIAL_SUFFIX, FileInfo
from foldkin.store.files import DATA_FOLDERS, writer_of
from foldkin.store.leases import lease_key, read_leases
from foldkin.store.log import snapshot_key
from foldkin.store.store import Store

_ABANDONED_SECONDS = 3600
_SNAPSHOTS_KEPT = 2


def find_garbage(store: Store) -> tuple[list[FileInfo], list[FileInfo]]:
    """Return the files that are safe to delete, and the unused ones that running jobs may need."""
    folder = store.files.folder
    # The order matters. The writer of a listed file either holds a lease when the leases are read,
    # or has ended, and then all that it committed is in the catalog that is read last.
    listed = [file for name in DATA_FOLDERS for file in folder.list(name) if writer_of(file.key)]
    leases = read_leases(store)
    store.refresh()

    now = time.time()
    live = [lease for lease in leases if lease.expires > now]
    running = {lease.run for lease in live}
    visible = _files_since(store, min(lease.since for lease in live)) if live else set()
    in_use = {file.key for file in store.catalog.files()}
    garbage: list[FileInfo] = []
    spared: list[FileInfo] = []
    for file in listed:
        if file.key not in in_use:
            needed = file.key in visible or writer_of(file.key) in running
            (spared if needed else garbage).append(file)

    expired = {lease_key(lease.run) for lease in leases if lease.run not in running}
    expired.update(map(snapshot_key, store.log.snapshot_numbers()[:-_SNAPSHOTS_KEPT]))
    garbage += [
        file
        for name in ("leases/", "manifests/", "snapshots/")
        for file in folder.list(name)
        if file.key in expired
        # These temporary files do not name their writer, so only age tells that it is dead.
        or (file.key.endswith(PARTIAL_SUFFIX) and file.modified < now - _ABANDONED_SECONDS)
    ]
    return garbage, spared


def _files_since(store: Store, number: int) -> set[str]:
    """Every file that has been in the catalog at or after manifest `number`."""
    catalog = store.log.snapshot(up_to=number)
    added: set[str] = set()
    for change in store.log.changes(after=catalog.number):
        if catalog.number < number:
            catalog.apply(change)
        else:
            added.update(file.key for file in change.files())
    return added | {file.key for file in catalog.files()}
