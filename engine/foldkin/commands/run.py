"""`foldkin run`: carry out a job file, or say what it would take."""

from dataclasses import asdict, fields
from os import PathLike

import polars as pl

import foldkin
from foldkin.errors import InputError
from foldkin.job_file import AnnotateJob, EmbedJob, JobFile, read_job
from foldkin.pipeline import RunSettings, Target
from foldkin.pipeline.forecast import forecast
from foldkin.pipeline.targets import call_target, vector_target
from foldkin.store import Store
from foldkin.tables import check_table_output, write_table


def run(
    job: str | PathLike[str],
    *,
    dry_run: bool = False,
    workers: int | None = None,
    ray: str | None = None,
) -> pl.DataFrame | None:
    """Run the job in a TOML file. Running it again resumes.

    Args:
        job: a path or an s3:// address. Relative paths in the file start from its folder.
        dry_run: read the input and the store, write nothing, and return one row: the work left,
            the bytes that it will store and the seconds that it should take.
        workers: replaces the file's `workers`.
        ray: replaces the file's `ray`, which a cluster's start-up script often knows better.
    """
    read = read_job(job)
    read.workers, read.ray = workers if workers is not None else read.workers, ray or read.ray
    settings = RunSettings(
        **{field.name: getattr(read, field.name) for field in fields(RunSettings)}
    )
    comparison = read.diff if isinstance(read, AnnotateJob) else None
    if comparison:
        # Mistakes in the last step should show before the hours of the first.
        if read.store is None or read.release is None:
            raise InputError("a job with `diff` needs the keys `store` and `release`.")
        Store(read.store, must_exist=True).release(comparison.old)
        check_table_output(comparison.output)

    if dry_run:
        inputs = read.inputs and [*read.inputs, *getattr(read, "validation", [])]
        rate = read.estimate.residues_per_second if read.estimate else None
        return pl.DataFrame([asdict(forecast(inputs, _target(read, settings), settings, rate))])

    options = read.options()
    if isinstance(read, AnnotateJob):
        options["classifier"] = _target(read, settings).classifier
    getattr(foldkin, read.command)(**options)
    if comparison and read.store and read.release:
        changes = foldkin.diff(
            comparison.old,
            read.release,
            store=read.store,
            classifier=comparison.classifier or options["classifier"],
            new_classifier=options["classifier"],
        )
        write_table([changes], comparison.output)
    return None


def _target(job: JobFile, settings: RunSettings) -> Target:
    stored = settings if job.inputs is None else None
    if isinstance(job, AnnotateJob):
        return call_target(job.classifier, job.model, job.max_error, job.unknown_share, stored)
    classifier = job.classifier if isinstance(job, EmbedJob) else None
    return vector_target(job.model, classifier, job.pooling, job.layers, stored)
