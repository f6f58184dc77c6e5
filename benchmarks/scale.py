"""Everything but the model, at the size of a whole database.

    python -m benchmarks.scale FOLDER [--domains 1000000 10500000] [--s3]

Generated domains go through the real reader, planner, store, two Ray workers and export. Then a
release with 1% of them changed is annotated and compared. A trivial encoder stands in for the GPUs.
10.5M domains need 32 GB in FOLDER. `--s3` keeps the store on a local MinIO, and counts requests.
"""

import argparse
import json
import logging
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
import psutil
import pyarrow as pa

import foldkin
from benchmarks.trivial_encoder import CLASSES, TrivialEncoder
from foldkin.storage import open_folder
from tests.classification.toys import toy_classifier
from tests.storage.proxy import FaultProxy
from tests.storage.servers import aws_environment, make_bucket, minio_server

CHUNK = 250_000
LINE = 60
MIN_DOMAINS_PER_SECOND = 15_000
MAX_PROCESS_GB = 4
MAX_SLOWDOWN = 1.3
MAX_UPDATE_SHARE = 0.2


def write_releases(old: Path, new: Path, domains: int) -> int:
    """Write two FASTA files in Pfam's style. Returns how many sequences only the second has."""
    letters = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    changed = 0
    with old.open("wb") as old_file, new.open("wb") as new_file:
        for first in range(0, domains, CHUNK):
            random, count = np.random.default_rng(first), min(CHUNK, domains - first)
            # A mean of 155 residues with a long tail, as CATH's domains have.
            lengths = np.clip(random.lognormal(4.88, 0.57, count), 20, 1200).astype(np.int64)
            breaks = (lengths - 1) // LINE
            offsets = np.concatenate([[0], (lengths + breaks).cumsum()])
            text = letters[random.integers(0, 20, offsets[-1], np.uint8)]
            for line in range(1, breaks.max() + 1):
                text[offsets[:-1][breaks >= line] + line * (LINE + 1) - 1] = ord("\n")
            headers = _headers(first, lengths)
            _write_fasta(old_file, headers, offsets, text)
            edited = offsets[:-1][random.random(count) < 0.01]
            text[edited] = np.where(text[edited] == ord("M"), ord("K"), ord("M"))
            _write_fasta(new_file, headers, offsets, text)
            changed += len(edited)
    return changed


def _headers(first: int, lengths: np.ndarray) -> pl.Series:
    protein = "A0A" + (pl.col("n") // 2).cast(pl.String).str.zfill(7)
    start = pl.col("n") % 2 * 1300 + 1
    family = (pl.col("n") // 600).cast(pl.String).str.zfill(5)
    fields = (protein, start, start + pl.col("length") - 1, protein, family)
    rows = pl.DataFrame({"length": lengths}).with_row_index("n", first)
    return rows.select(pl.format(">{}_BACSU/{}-{} {}.1 PF{}.14;Family;", *fields)).to_series()


def _write_fasta(file: BinaryIO, headers: pl.Series, offsets: np.ndarray, text: np.ndarray) -> None:
    lines = pa.LargeStringArray.from_buffers(len(headers), *map(pa.py_buffer, (offsets, text)))
    pl.DataFrame({"header": headers, "lines": lines}).write_csv(
        file, separator="\n", include_header=False, quote_style="never"
    )


def annotate(fasta: Path, store: str) -> None:
    logging.basicConfig(format="    %(relativeCreated)7d ms  %(message)s")
    logging.getLogger("foldkin").setLevel(logging.INFO)
    model = TrivialEncoder()
    labels = sorted(f"{n % 4}.{n % 40}.{n % 800}.{n}" for n in range(CLASSES))
    classifier = toy_classifier(
        model.prototypes(), space=model.space("mean"), layers=(1,), labels=labels, members_each=8
    )
    foldkin.annotate(
        fasta,
        classifier=classifier,
        model=TrivialEncoder(),
        store=store,
        release=fasta.stem,
        workers=2,
        output=fasta.with_suffix(".tsv"),
        summary=fasta.with_suffix(".json"),
    )


def diff(store: str, expected: int) -> None:
    if (found := foldkin.diff("old", "new", store=store).height) != expected:
        sys.exit(f"the diff has {found:,} rows, not {expected:,}")


@dataclass
class Cost:
    seconds: float
    driver_gb: float
    other_gb: float  # The largest of Ray's processes, workers included.


def measure(task: Callable[[], None]) -> Cost:
    """Run a task in a new process, from start-up to exit, watching the peak memory of each."""
    process = multiprocessing.get_context("spawn").Process(target=task)
    start, peaks = time.perf_counter(), {}
    process.start()
    while process.is_alive():
        with suppress(psutil.Error, OSError):
            driver = psutil.Process(process.pid)
            for member in (driver, *driver.children(recursive=True)):
                status = Path(f"/proc/{member.pid}/status").read_text()
                if peak := re.search(r"VmHWM:\s+(\d+) kB", status):
                    peaks[member.pid] = int(peak[1]) * 1024 / 1e9
        process.join(0.25)
    if process.exitcode:
        sys.exit(f"{task} failed")
    return Cost(time.perf_counter() - start, peaks.pop(process.pid), max(peaks.values(), default=0))


def check_result(fasta: Path, domains: int, embedded: int) -> None:
    summary = json.loads(fasta.with_suffix(".json").read_text())
    table = pl.scan_csv(fasta.with_suffix(".tsv"), separator="\t", infer_schema=False)
    called = table.select(pl.col("superfamily").count()).collect(engine="streaming").item()
    found = (called, summary["embedded"], summary["classified"])
    if found != (domains, embedded, embedded):
        sys.exit(f"{fasta.stem}: calls, embedded and classified are {found}")


@contextmanager
def place_for_store(folder: Path, s3: bool) -> Iterator[tuple[str, FaultProxy | None]]:
    if not s3:
        yield str(folder / "store"), None
        return
    with ExitStack() as stack:
        endpoint = stack.enter_context(minio_server(folder / "minio"))
        proxy = stack.enter_context(FaultProxy(endpoint))
        os.environ.update(aws_environment(proxy.endpoint))
        yield f"{make_bucket(endpoint)}/store", proxy


def benchmark(folder: Path, domains: int, s3: bool) -> dict[str, Cost]:
    old, new = folder / "old.fasta", folder / "new.fasta"
    changed = write_releases(old, new, domains)
    os.sync()
    costs = {}
    with place_for_store(folder, s3) as (store, proxy):
        steps = {
            "full": partial(annotate, old, store),
            "update": partial(annotate, new, store),
            "diff": partial(diff, store, changed),
        }
        for name, task in steps.items():
            costs[name] = cost = measure(task)
            requests = f", requests {dict(proxy.requests)}" if proxy else ""
            sizes = [file.size for file in open_folder(store).list()]
            print(
                f"{domains:,} domains, {name}: {cost.seconds:.1f} s, "
                f"{domains / cost.seconds:,.0f} domains/s, driver {cost.driver_gb:.2f} GB, "
                f"other processes {cost.other_gb:.2f} GB, "
                f"store {sum(sizes) / 1e9:.2f} GB in {len(sizes):,} files{requests}",
                flush=True,
            )
            if proxy:
                proxy.requests.clear()
    check_result(old, domains, domains)
    check_result(new, domains, changed)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--domains", type=int, nargs="+", default=[1_000_000, 10_500_000])
    parser.add_argument("--s3", action="store_true")
    arguments = parser.parse_args()
    results = {}
    for domains in sorted(arguments.domains):
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            results[domains] = benchmark(Path(folder), domains, arguments.s3)

    pace = {domains: costs["full"].seconds / domains for domains, costs in results.items()}
    largest = results[max(results)]
    rate, slowdown = 1 / pace[max(pace)], pace[max(pace)] / pace[min(pace)]
    memory = max(max(cost.driver_gb, cost.other_gb) for cost in largest.values())
    share = largest["update"].seconds / largest["full"].seconds
    targets = {
        f"{rate:,.0f} domains/s, at least {MIN_DOMAINS_PER_SECOND:,}": rate
        >= MIN_DOMAINS_PER_SECOND,
        f"largest process {memory:.2f} GB, at most {MAX_PROCESS_GB}": memory <= MAX_PROCESS_GB,
        f"time a domain {slowdown:.2f}x the smallest run's, at most {MAX_SLOWDOWN}": slowdown
        <= MAX_SLOWDOWN,
        f"update {share:.3f} of the full run, under {MAX_UPDATE_SHARE}": share < MAX_UPDATE_SHARE,
    }
    for target, met in targets.items():
        print("met:   " if met else "MISSED:", target)
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
