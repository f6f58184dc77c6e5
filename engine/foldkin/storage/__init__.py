"""Bytes on disks, on S3 and on the web, behind one interface.

A *location* is a local path, `s3://bucket/key`, an `http(s)://` URL or `-`. A `Folder` holds a
store's files, which are read and written whole. Inputs and outputs are streams of any length.
Whatever is written appears whole or not at all.

Failed I/O raises `StorageError`, after retries where they can help. A missing input, bucket or
credential raises `InputError`. boto3 is imported only when an `s3://` location is used.
"""

from foldkin.storage.access import (
    check_output,
    expand_input,
    is_stream,
    open_folder,
    open_input,
    open_output,
)
from foldkin.storage.disk import reporting
from foldkin.storage.folder import PARTIAL_SUFFIX, FileInfo, Folder
from foldkin.storage.local_streams import ReaderLeftError
from foldkin.storage.locations import Location, display_name

__all__ = [
    "PARTIAL_SUFFIX",
    "FileInfo",
    "Folder",
    "Location",
    "ReaderLeftError",
    "check_output",
    "display_name",
    "expand_input",
    "is_stream",
    "open_folder",
    "open_input",
    "open_output",
    "reporting",
]
