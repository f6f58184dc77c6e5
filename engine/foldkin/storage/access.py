"""Opening a location with whichever of disk, S3 and HTTP serves it."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from foldkin.errors import InputError
from foldkin.storage import local_streams, s3_streams, web
from foldkin.storage.folder import Folder
from foldkin.storage.local_folder import LocalFolder
from foldkin.storage.locations import STANDARD_STREAM, Location, display_name, kind_of
from foldkin.storage.s3_folder import S3Folder


def open_folder(uri: Location) -> Folder:
    """Open a local folder or `s3://bucket/prefix`. Creates nothing and sends no request."""
    if _is_writable_s3(uri):
        return S3Folder(os.fspath(uri))
    return LocalFolder(_path(uri))


def expand_input(uri: Location) -> list[str]:
    """List the files under a folder or S3 prefix, at any depth, sorted, without hidden ones.

    A file, a pipe, a URL and `-` stand for themselves.
    """
    text, kind = os.fspath(uri), kind_of(uri)
    if kind == "s3":
        return s3_streams.expand_input(text)
    if kind == "http" or text == STANDARD_STREAM:
        return [text]
    return local_streams.expand_input(_path(uri))


def open_input(uri: Location) -> AbstractContextManager[BinaryIO]:
    """Open a buffered stream of raw bytes. A download that ends early resumes or raises."""
    text, kind = os.fspath(uri), kind_of(uri)
    if kind == "s3":
        return s3_streams.open_input(text)
    if kind == "http":
        return web.open_input(text)
    if text == STANDARD_STREAM:
        return nullcontext(sys.stdin.buffer)
    return local_streams.open_input(_path(uri))


def open_output(uri: Location) -> AbstractContextManager[BinaryIO]:
    """Open a file that appears whole when the block succeeds. Otherwise the old one stays.

    Pipes and devices are written as the bytes come, and raise `ReaderLeftError` when their reader
    leaves. Only a regular local file is seekable and readable.
    """
    if _is_writable_s3(uri):
        return s3_streams.open_output(os.fspath(uri))
    if os.fspath(uri) == STANDARD_STREAM:
        return local_streams.open_standard_output()
    return local_streams.open_output(_path(uri))


def check_output(uri: Location) -> None:
    """Fail now, and not after hours of work, if `uri` cannot be written. Changes nothing."""
    if _is_writable_s3(uri):
        s3_streams.check_output(os.fspath(uri))
    elif os.fspath(uri) != STANDARD_STREAM:
        local_streams.check_output(_path(uri))


def is_stream(uri: Location) -> bool:
    """Say whether an output is a pipe or a device, whose name tells nothing of its format."""
    if _is_writable_s3(uri):
        return False
    return os.fspath(uri) == STANDARD_STREAM or local_streams.is_stream(_path(uri))


def _is_writable_s3(uri: Location) -> bool:
    """Tell S3 from a local path, and refuse what is neither."""
    kind = kind_of(uri)
    if kind == "http":
        raise InputError(f"{display_name(uri)} can only be an input. Give a local path or s3://")
    return kind == "s3"


def _path(uri: Location) -> Path:
    # No shell expands `~` in a job file. Unlike Path's, this form leaves a file named `~x` alone.
    return Path(os.path.expanduser(uri))  # noqa: PTH111
