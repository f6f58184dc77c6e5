"""How much of a job its store holds."""

import numpy as np

from foldkin.store.locations import locate
from foldkin.store.manifests import Job
from foldkin.store.releases import RecordKeys
from foldkin.store.store import Store


def count_done(store: Store, job: Job, keys: RecordKeys) -> tuple[int, int | None]:
    """The distinct sequences that have all the job's vectors, and those that have its call."""
    distinct = keys.keys.filter(keys.distinct)

    def held(table: str) -> np.ndarray:
        return store.without_lease(lambda: locate(store, table, distinct)).found

    found = [held(table) for table in job.vector_tables]
    called = int(held(job.calls.table).sum()) if job.calls else None
    return int(np.logical_and.reduce(found).sum()), called
