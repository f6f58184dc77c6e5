"""Running a target from start to end, and handing its table to the user."""

from collections.abc import Callable, Iterator
from itertools import chain
from os import PathLike

import polars as pl

from foldkin.pipeline.run import open_run
from foldkin.pipeline.settings import RunSettings
from foldkin.pipeline.targets import Target
from foldkin.sequences import Inputs
from foldkin.storage import check_output
from foldkin.tables import check_table_output, write_table


def deliver(
    inputs: Inputs | None,
    target: Target,
    settings: RunSettings,
    output: str | PathLike[str] | None,
    summary: str | PathLike[str] | None,
    finish: Callable[[pl.DataFrame], pl.DataFrame] = lambda batch: batch,
) -> pl.DataFrame | None:
    """Return the table, or stream it to `output`. `finish` has the last word on each batch."""
    if output is not None:
        check_table_output(output, vectors=target.calls is None)
    if summary is not None:
        check_output(summary)
    with open_run(inputs, target, settings) as run:
        batches: Iterator[pl.DataFrame] = map(finish, run.rows())
        # The first batch comes after all the computing, which an open output should not wait for.
        batches = chain([next(batches)], batches)
        table = pl.concat(batches) if output is None else None
        if output is not None:
            write_table(batches, output)
        if summary is not None:
            run.summary.write(summary)
        return table
