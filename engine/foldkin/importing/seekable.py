"""Random access to a file, wherever it is."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from foldkin.storage import Location, display_name, open_input, reporting


@contextmanager
def open_seekable(location: Location) -> Iterator[BinaryIO]:
    """A pipe, or a file on S3 or the web, is first copied to `TMPDIR`."""
    with ExitStack() as stack:
        file = stack.enter_context(open_input(location))
        if not file.seekable():
            copied = f"a copy of {display_name(location)} in {tempfile.gettempdir()}"
            with reporting("write", copied):
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, copy)
                copy.seek(0)
            file = copy
        yield file
