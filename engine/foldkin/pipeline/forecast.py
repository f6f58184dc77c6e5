"""The work that a run has left, and what it should cost. Nothing is written to the store."""

import time
from dataclasses import dataclass

import numpy as np

from foldkin.encoders import Space
from foldkin.execution.hardware import count_gpus
from foldkin.pipeline.models import ModelHandle, unload_model
from foldkin.pipeline.run import read_draft
from foldkin.pipeline.settings import RunSettings
from foldkin.pipeline.targets import Target
from foldkin.sequences import Inputs
from foldkin.store import Job, Store, locate
from foldkin.store.releases import read_keys
from foldkin.store.scratch import scratch_folder
from foldkin.store.spool import Spool

DIGEST_BYTES = 2 * 16  # In the data file, and in the digests file.
CALL_BYTES = DIGEST_BYTES + 24
TRIAL_SECONDS = 1


@dataclass
class Forecast:
    release: str
    records: int
    unique: int
    to_embed: int
    residues_to_embed: int
    to_classify: int
    bytes_to_store: int
    workers: int
    residues_per_second: float | None  # Of one worker.
    rate_from: str | None
    seconds: int  # Of embedding, which is nearly all of a run.


def forecast(
    inputs: Inputs | None, target: Target, settings: RunSettings, rate: float | None
) -> Forecast:
    """`rate` is a worker's speed; by default that of the store's last run, or else of a trial."""
    if inputs is None:
        store, release = settings.stored_release()
        name, keys, size = release.name, read_keys(store.files, release), 0
    else:
        with Spool() as spool:
            draft = read_draft(inputs, spool)
        store = Store(settings.store or scratch_folder(draft.fingerprint, target))
        name, keys = settings.release or draft.default_name, draft.keys
        size = 0 if draft.is_stored(store.catalog, name) else draft.size

    model = ModelHandle.of(target.model, store.files.run)
    try:
        space = target.space or model.space(target.pooling)
        job = target.job(name, store.catalog.find_space(space) or "", space)
        distinct = keys.keys.filter(keys.distinct)
        missing = {t: ~locate(store, t, distinct, settings.narrowest).found for t in job.tables}
        lacking = [missing[table] for table in job.vector_tables]
        lengths = keys.lengths[keys.distinct][np.logical_or.reduce(lacking)]
        to_classify = int(missing[job.calls.table].sum()) if job.calls else 0

        source = "the job file" if rate else None
        if rate is None and job.space in store.catalog.rates:
            rate, source = store.catalog.rates[job.space], "the store's last run"
        if rate is None and len(lengths):
            rate, source = _trial(model, space, job, settings, lengths), "a trial on this machine"
    finally:
        unload_model(store.files.run)

    workers = settings.workers or max(1, count_gpus())
    vectors = sum(int(lacks.sum()) for lacks in lacking)
    return Forecast(
        release=name,
        records=len(keys.keys),
        unique=len(distinct),
        to_embed=len(lengths),
        residues_to_embed=int(lengths.sum()),
        to_classify=to_classify,
        bytes_to_store=size + vectors * (2 * space.width + DIGEST_BYTES) + to_classify * CALL_BYTES,
        workers=workers,
        residues_per_second=rate and round(rate, 1),
        rate_from=source,
        seconds=round(lengths.sum() / rate / workers) if rate else 0,
    )


def _trial(
    model: ModelHandle, space: Space, job: Job, settings: RunSettings, lengths: np.ndarray
) -> float:
    """Time ever larger batches of random sequences of the job's lengths."""
    encoder, random = model.encoder(), np.random.default_rng(0)
    encoder.tune(
        settings.precision, layers=job.layers, pooling=space.pooling, residues=int(lengths.sum())
    )
    residues = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    count = 2
    while True:
        sample = np.minimum(random.choice(lengths, count), space.window)
        sequences = [random.choice(residues, length).tobytes().decode() for length in sample]
        start = time.perf_counter()
        encoder.embed(sequences, layers=job.layers, pooling=space.pooling)
        seconds = time.perf_counter() - start
        if seconds > TRIAL_SECONDS or count >= len(lengths):
            return float(sample.sum() / seconds)
        count *= 4
