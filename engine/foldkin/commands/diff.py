"""`foldkin diff`: what changed between two releases, or between two classifiers' calls."""

import logging
from collections.abc import Iterator
from os import PathLike

import polars as pl

from foldkin.classification import Classifier, load_classifier
from foldkin.errors import DamagedFileError, InputError, RunError
from foldkin.pipeline.rows import CALL_BATCH_ROWS
from foldkin.pipeline.targets import ClassifierChoice
from foldkin.store import Job, Store, locate
from foldkin.store.changes import Rows, compare
from foldkin.store.locations import read_located
from foldkin.store.releases import read_columns, read_keys

logger = logging.getLogger(__name__)


def diff(
    old: str,
    new: str,
    *,
    store: str | PathLike[str],
    classifier: ClassifierChoice | None = None,
    new_classifier: ClassifierChoice | None = None,
) -> pl.DataFrame:
    """List the domains that differ between two stored releases. It computes and writes nothing.

    Args:
        old: the earlier release.
        new: the later release, or the same one to compare two classifiers on it.
        store: a folder or s3:// address.
        classifier: whose calls to compare, by name or file. Needed only if there is a choice.
        new_classifier: the classifier for `new`, if it is another one.

    Returns:
        A row a change: `change` (`added`, `removed`, `renamed`, `moved`, `sequence_changed` or
        `call_changed`), then `id`, `superfamily` and `accepted` for either side, with `old_` or
        `new_` in front, and `call_changed`, which any pair of records can have.
    """
    opened = Store(store, must_exist=True)
    before = annotations_of(opened, old, classifier)
    after = annotations_of(opened, new, new_classifier or classifier)
    if old == new and len(before) == 2 and not (classifier or new_classifier):
        before, after = before[:1], after[1:]
    old_job, new_job = _only(before, old), _only(after, new)
    if old_job and new_job and old_job.calls and new_job.calls:
        # Another threshold alone is no change of a domain.
        rate = new_job.calls.max_error
        calls = old_job.calls.model_copy(update={"max_error": rate})
        if None not in (calls.min_probability, least := new_job.calls.min_probability):
            calls = calls.model_copy(update={"min_probability": least})
        old_job = old_job.model_copy(update={"calls": calls})
        logger.info("Calls of %s and of %s, accepted at %g.", calls, new_job.calls, rate)
    else:
        logger.info("Comparing sequences only: %s has no calls.", new if old_job else old)
        old_job = new_job = None
    try:
        changes = opened.without_lease(
            lambda: compare(_rows(opened, old, old_job), _rows(opened, new, new_job))
        )
    except DamagedFileError as damage:
        raise RunError(f"{damage}. Run `foldkin verify`, and the job that made it.") from None
    counts = changes["change"].value_counts().sort("change").rows()
    logger.info("%s.", ", ".join(f"{count:,} {kind}" for kind, count in counts) or "No changes")
    return changes


def annotations_of(store: Store, release: str, choice: ClassifierChoice | None) -> list[Job]:
    """The latest job of each classifier on a release, the latest last; or only those chosen."""
    latest: dict[str, Job] = {}
    names: dict[str, str] = {}
    for job in store.catalog.jobs_of(store.release(release).name):
        if job.calls:
            latest.pop(job.calls.classifier, None)
            latest[job.calls.classifier], names[job.calls.classifier] = job, job.calls.name
    if choice is None:
        return list(latest.values())
    wanted = [key for key, name in names.items() if choice in (name, key[:12])]
    if not wanted:
        loaded = choice if isinstance(choice, Classifier) else load_classifier(choice)
        if loaded.id not in latest:
            raise InputError(
                f"the release {release!r} has no calls of {loaded.name}. Make them with "
                f"`foldkin annotate --store ... --release {release} --classifier ...`."
            )
        wanted = [loaded.id]
    return [latest[key] for key in wanted]


def _only(jobs: list[Job], release: str) -> Job | None:
    if len(jobs) > 1:
        choices = ", ".join(f"{j.calls.name} ({j.calls.classifier[:12]})" for j in jobs if j.calls)
        raise InputError(
            f"the release {release!r} has calls of {choices}. Give a name, or the id beside it, "
            "with --classifier, and with --new-classifier if NEW is to have another."
        )
    return jobs[0] if jobs else None


def _rows(store: Store, name: str, job: Job | None) -> Rows:
    release, calls = store.release(name), job.calls if job else None
    if job and calls:
        keys = read_keys(store.files, release)
        locations = locate(store, calls.table, keys.keys)
        if (lacking := int((keys.distinct & ~locations.found).sum())) > job.failed:
            raise InputError(
                f"{lacking:,} sequences of the release {name!r} have no call of {calls.name} yet. "
                "Finish its `foldkin annotate` first."
            )

    def rows() -> Iterator[pl.DataFrame]:
        columns = ["id", "digest", "accession", "range"]
        records = read_columns(store.files, release, columns, CALL_BATCH_ROWS)
        if calls is None:
            nothing = {"superfamily": pl.lit(None, pl.String), "accepted": pl.lit(None, pl.Boolean)}
            return (batch.with_columns(**nothing) for batch in records)
        classifier = store.classifier(calls)
        judge = classifier.judge(calls.rule)
        found = read_located(store.files, locations, classifier.score_schema, CALL_BATCH_ROWS)
        return (
            batch.hstack(judge.decide(more).select("superfamily", "accepted"))
            for batch, more in zip(records, found, strict=True)
        )

    return rows
