"""Leases: how a running job shows that it lives, what it uses and how far it has come."""

import logging
import threading
import time
from contextlib import suppress
from typing import Self

from foldkin.errors import FoldkinError
from foldkin.storage import PARTIAL_SUFFIX
from foldkin.store.manifests import Lease
from foldkin.store.store import Store

logger = logging.getLogger(__name__)

RENEWAL_SECONDS = 5
# Long enough for a storage outage or for clocks that disagree. A job that outlives its lease
# loses nothing but time: it finds the files that a clean-up took, and makes them again.
LIFETIME_SECONDS = 120


def lease_key(run: str) -> str:
    return f"leases/{run}.json"


def read_leases(store: Store) -> list[Lease]:
    """The leases of all other runs, expired ones too."""
    leases = []
    for file in store.files.folder.list("leases/"):
        if file.key.endswith(PARTIAL_SUFFIX):
            continue  # A renewal under way, which would show its run twice.
        with suppress(FileNotFoundError, ValueError):
            leases.append(Lease.model_validate_json(store.files.folder.read(file.key)))
    return [lease for lease in leases if lease.run != store.files.run]


def live_leases(store: Store) -> list[Lease]:
    return [lease for lease in read_leases(store) if lease.expires > time.time()]


class LeaseHolder:
    """Holds this run's lease while the context lasts. Edits to `lease` go out with each renewal."""

    def __init__(self, store: Store, release: str | None = None) -> None:
        self._store = store
        self.lease = Lease(run=store.files.run, since=store.catalog.number, release=release)
        self._stop = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        self._renew()
        # Only what the catalog holds once the lease is out is sure to be spared.
        self._store.refresh()
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._renewer.join()
        with suppress(FoldkinError):  # It expires by itself.
            self._store.files.folder.delete([lease_key(self.lease.run)])

    def _renew(self) -> None:
        self.lease.expires = time.time() + LIFETIME_SECONDS
        self._store.files.folder.write(
            lease_key(self.lease.run), self.lease.model_dump_json().encode()
        )

    def _keep_renewing(self) -> None:
        while not self._stop.wait(RENEWAL_SECONDS):
            try:
                self._renew()
            except FoldkinError as error:
                logger.debug("could not renew the lease: %s", error)
