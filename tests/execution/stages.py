"""Stages for tests. Workers import this module, so it stays light."""

import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl


def shards(rows, size):
    return pl.DataFrame({"row": range(rows)}).iter_slices(size)


def rows_of(finished):
    return sorted(row for done in finished for row in done.result)


def isolated_rows(isolated):
    return {entry.row["row"].item(): entry.reason for entry in isolated}


def no_check():
    pass


@dataclass
class Echo:
    """Returns a shard's row numbers. `faults` maps a row to "crash", "hang" or an exception."""

    faults: dict = field(default_factory=dict)
    seconds_a_row: float = 0.0

    def prepare(self):
        pass

    def read(self, shard):
        return shard["row"].to_list()

    def compute(self, rows):
        for fault in filter(None, map(self.faults.get, rows)):
            if fault == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            elif fault == "hang":
                time.sleep(3600)
            else:
                raise fault
        time.sleep(self.seconds_a_row * len(rows))
        return rows

    def write(self, rows):
        return rows


@dataclass
class HangsOnce(Echo):
    marker: Path = Path()

    def compute(self, rows):
        if 0 in rows and not self.marker.exists():
            self.marker.write_text(str(os.getpid()))
            time.sleep(3600)
        return rows
