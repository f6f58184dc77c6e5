"""Temporary changes to this process's environment variables."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def environment_kept(changes: Mapping[str, str]) -> Iterator[None]:
    """Applies `changes`, and on leaving undoes them and whatever else the block has set.

    `mock.patch.dict` would empty the environment for a moment, under the feet of other threads.
    """
    before = dict(os.environ)
    try:
        os.environ.update(changes)
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())
