"""`foldkin status`: what a store holds, and how its running jobs are doing."""

from os import PathLike

import polars as pl

from foldkin.errors import DamagedFileError
from foldkin.store import Job, Release, Store, live_leases
from foldkin.store.completeness import count_done
from foldkin.store.manifests import Lease
from foldkin.store.releases import read_keys

STATUS_SCHEMA = pl.Schema(
    {
        "release": pl.String,
        "model": pl.String,
        "layers": pl.String,
        "classifier": pl.String,
        "state": pl.String,
        "records": pl.Int64,
        "unique": pl.Int64,
        "embedded": pl.Int64,
        "classified": pl.Int64,
        "rate": pl.Float64,
        "rate_unit": pl.String,
        "seconds_left": pl.Int64,
    }
)


def status(store: str | PathLike[str]) -> pl.DataFrame:
    """List each release's jobs. It only reads, and works while they run.

    Returns:
        A row a job. `state` is `complete`, `embedding`, `classifying`, `running` (neither stage),
        `stopped`, `has failures` or `damaged`. `embedded` and `classified` count up to `unique`.
        `rate` and `seconds_left` are those of a running job's current stage.
    """
    opened = Store(store, must_exist=True)
    leases = {lease.job: lease for lease in live_leases(opened)}
    rows = []
    for release in list(opened.catalog.releases.values()):
        counts = {"release": release.name, "records": release.records, "unique": release.unique}
        jobs = opened.catalog.jobs_of(release.name)
        rows += [counts | _describe(opened, release, job, leases.get(job.id)) for job in jobs]
        if not jobs:
            rows.append(counts | {"state": "stopped"})
    return pl.DataFrame(rows, STATUS_SCHEMA)


def _describe(store: Store, release: Release, job: Job, lease: Lease | None) -> dict[str, object]:
    row: dict[str, object] = {
        "model": store.catalog.spaces[job.space].model,
        "layers": ",".join(map(str, job.layers)),
        "classifier": job.calls.name if job.calls else None,
    }
    if release.damaged:
        return row | {"state": "damaged"}
    if job.finished:
        embedded, classified = release.unique, release.unique if job.calls else None
    else:
        try:
            embedded, classified = count_done(store, job, read_keys(store.files, release))
        except DamagedFileError:
            return row | {"state": "damaged"}
    row |= {"embedded": embedded, "classified": classified}

    if lease is None:
        if embedded == release.unique and classified in (None, release.unique):
            return row | {"state": "complete"}
        return row | {"state": "has failures" if job.failed else "stopped"}
    progress = lease.progress
    if progress is None or progress.done == progress.total:
        return row | {"state": "running"}
    return row | {
        "state": progress.stage,
        "rate": progress.rate and round(progress.rate, 1),
        "rate_unit": f"{progress.unit}/s",
        "seconds_left": progress.seconds_left and round(progress.seconds_left),
    }
