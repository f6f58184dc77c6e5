"""Kill and starve foldkin's jobs, and check that each still ends with the clean run's rows."""

import argparse
import logging
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.faults.scenarios import SCENARIOS, play
from tests.storage.servers import minio_server


def main() -> None:
    known = {scenario.name: scenario for scenario in SCENARIOS}
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=known, default=list(known))
    options = parser.parse_args()
    scenarios = [known[name] for name in options.only]
    needs_s3 = any(scenario.place == "s3" for scenario in scenarios)
    if needs_s3 and shutil.which("minio") is None:
        parser.error("the S3 scenarios need the minio program (conda-forge's minio-server) on PATH")

    logging.getLogger("foldkin").setLevel(logging.ERROR)  # Every audit meets a rejected record.
    folder = Path(tempfile.mkdtemp(prefix="foldkin-faults-"))
    sys.stdout.write(f"Stores and logs are in {folder}, which is kept if a check fails.\n")
    total: Counter[str] = Counter()
    with ExitStack() as stack:
        endpoint = stack.enter_context(minio_server(folder / "minio")) if needs_s3 else ""
        for scenario in scenarios:
            (folder / scenario.name).mkdir()
            counts = play(scenario, options.seed, folder / scenario.name, endpoint)
            _report(scenario.name, counts)
            total += counts
    _report("everything", total)
    shutil.rmtree(folder)


def _report(name: str, counts: Counter[str]) -> None:
    figures = ", ".join(f"{what}: {number}" for what, number in sorted(counts.items()))
    sys.stdout.write(f"{name} passed. {figures}\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
