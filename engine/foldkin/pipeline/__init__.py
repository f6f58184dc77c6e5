"""The path that `embed`, `annotate` and `train` share: input, release, vectors, calls, rows.

A `Run` reads an input into a release. Given a `Target`, it computes only what the store lacks, in
one stage for vectors and one for calls, and reads the results back in input order.
"""

from foldkin.pipeline.models import Model, ModelLoader
from foldkin.pipeline.run import Run, open_run
from foldkin.pipeline.settings import DEFAULT_SHARD_TIMEOUT, RunSettings
from foldkin.pipeline.summary import Summary
from foldkin.pipeline.targets import Target

__all__ = [
    "DEFAULT_SHARD_TIMEOUT",
    "Model",
    "ModelLoader",
    "Run",
    "RunSettings",
    "Summary",
    "Target",
    "open_run",
]
