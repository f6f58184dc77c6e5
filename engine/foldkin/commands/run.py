"""`foldkin run`: carry out a job file, or say what it would take."""

from dataclasses import asdict, fields, replace
from os import PathLike

import polars as pl

import foldkin
from foldkin.classification import read_names
from foldkin.commands.diff import annotations_of
from foldkin.errors import InputError
from foldkin.job_file import AnnotateJob, Diff, EmbedJob, JobFile, TrainJob, read_job
from foldkin.pipeline import RunSettings, Target
from foldkin.pipeline.delivery import check_outputs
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
    target, options = _target(read, settings), read.options()
    comparison = read.diff if isinstance(read, AnnotateJob) else None
    _check(read, target, comparison)
    inputs = read.inputs
    if isinstance(read, TrainJob):
        # Its release also holds variants, so it is not the one that these files would make.
        inputs, settings = [*read.inputs, *read.validation], replace(settings, release=None)
    if dry_run:
        rate = read.estimate.residues_per_second if read.estimate else None
        return pl.DataFrame([asdict(forecast(inputs, target, settings, rate))])

    if target.classifier:
        options["classifier"] = target.classifier
    getattr(foldkin, read.command)(**options)
    if comparison and read.store and read.release:
        changes = foldkin.diff(
            comparison.old,
            read.release,
            store=read.store,
            classifier=comparison.classifier or target.classifier,
            new_classifier=target.classifier,
        )
        write_table([changes], comparison.output)
    return None


def _check(job: JobFile, target: Target, comparison: Diff | None) -> None:
    """Mistakes in the last step should show before the hours of the first, and in a dry run."""
    check_outputs(
        [job.inputs], [job.output, comparison.output if comparison else None], job.summary
    )
    if not isinstance(job, TrainJob):
        check_table_output(job.output, vectors=target.calls is None)
    if isinstance(job, AnnotateJob) and job.names:
        read_names(job.names)
    if comparison:
        if job.store is None or job.release is None:
            raise InputError("a job with `diff` needs the keys `store` and `release`.")
        store = Store(job.store, must_exist=True)
        annotations_of(store, comparison.old, comparison.classifier or target.classifier)
        check_table_output(comparison.output)


def _target(job: JobFile, settings: RunSettings) -> Target:
    stored = settings if job.inputs is None else None
    if isinstance(job, AnnotateJob):
        rule = job.max_error, job.unknown_share, job.min_probability
        return call_target(job.classifier, job.model, *rule, stored)
    classifier = job.classifier if isinstance(job, EmbedJob) else None
    return vector_target(job.model, classifier, job.pooling, job.layers, stored)
