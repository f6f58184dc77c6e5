"""A folder that is a prefix in an S3 bucket."""

import errno
import os
import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from itertools import islice

from foldkin.errors import FoldkinError, InputError, StorageError
from foldkin.storage.folder import PARTIAL_SUFFIX, FileInfo, Folder
from foldkin.storage.locations import display_name
from foldkin.storage.retries import TransientError, retrying
from foldkin.storage.s3_client import (
    RefusedError,
    client,
    endpoint,
    request,
    split_uri,
    translating_errors,
)

KEYS_PER_REQUEST = 1000  # S3's limit, for listing and for deleting

# The (endpoint, bucket) pairs that this process has seen honour a conditional put.
_trusted: set[tuple[str, str]] = set()
_trust_lock = threading.Lock()


class S3Folder(Folder):
    """Each file is one object, read or written by one request."""

    def __init__(self, uri: str) -> None:
        self._bucket, root = split_uri(uri)
        if "?" in root:
            raise InputError(
                f"{display_name(uri)}: an s3:// folder takes no options after '?'. "
                "Give settings in AWS's environment variables or configuration files"
            )
        root = root.strip("/")
        self._root = f"{root}/" if root else ""
        self.uri = f"s3://{self._bucket}/{root}".rstrip("/")

    def read(self, key: str) -> bytes:
        action = f"read {self.uri}/{key}"

        def attempt() -> bytes:
            with translating_errors(action):
                return client().get_object(**self._object(key))["Body"].read()

        try:
            return retrying(action, attempt)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f"{self.uri}/{key}")

    def write(self, key: str, data: bytes | memoryview) -> None:
        request(f"write {self.uri}/{key}", "put_object", Body=bytes(data), **self._object(key))

    def create(self, key: str, data: bytes) -> bool:
        self._require_conditional_puts()
        made, attempts = self._put_if_absent(key, data)
        if made or attempts == 1:
            return made
        # An earlier attempt may have been applied although it seemed to fail.
        try:
            return self.read(key) == data
        except FileNotFoundError:
            return False

    def list(self, prefix: str = "", *, after: str = "") -> Iterator[FileInfo]:
        prefix = self._checked_prefix(prefix)
        start = {"StartAfter": self._root + after} if after > prefix else {}
        if start and not after.startswith(prefix):
            return  # Every key under the prefix sorts before `after`.
        while True:
            page = request(
                f"list {self.uri}/{prefix}",
                "list_objects_v2",
                Bucket=self._bucket,
                Prefix=self._root + prefix,
                MaxKeys=KEYS_PER_REQUEST,
                **start,
            )
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):  # Consoles mark folders with such objects.
                    key = item["Key"].removeprefix(self._root)
                    yield FileInfo(key, item["Size"], item["LastModified"].timestamp())
            if not page["IsTruncated"]:
                return
            start = {"ContinuationToken": page["NextContinuationToken"]}

    def delete(self, keys: Iterable[str]) -> None:
        objects = ({"Key": self._root + self._checked(key)} for key in keys)
        while batch := tuple(islice(objects, KEYS_PER_REQUEST)):
            retrying(f"delete from {self.uri}", partial(self._delete_batch, batch))

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._root + self._checked(key)}

    def _delete_batch(self, objects: tuple[dict[str, str], ...]) -> None:
        with translating_errors(f"delete from {self.uri}"):
            reply = client().delete_objects(
                Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True}
            )
        # The request as a whole succeeds even when no key could be deleted.
        for failure in reply.get("Errors", ()):
            if failure["Code"] in ("InternalError", "SlowDown", "ServiceUnavailable"):
                raise TransientError(f"the server answered {failure['Code']}")
            if failure["Code"] != "NoSuchKey":
                raise StorageError(
                    f"cannot delete s3://{self._bucket}/{failure['Key']}: "
                    f"the server answered {failure['Code']}"
                )

    def _put_if_absent(self, key: str, data: bytes) -> tuple[bool, int]:
        """Return whether the last attempt made the object, and the number of attempts."""
        action = f"write {self.uri}/{key}"
        attempts = 0

        def attempt() -> None:
            nonlocal attempts
            attempts += 1
            with translating_errors(action):
                client().put_object(Body=data, IfNoneMatch="*", **self._object(key))

        try:
            retrying(action, attempt)
        except RefusedError as error:
            if error.status == HTTPStatus.PRECONDITION_FAILED:
                return False, attempts
            if error.status == HTTPStatus.NOT_IMPLEMENTED:
                raise self._unsafe_server() from None
            raise
        return True, attempts

    def _require_conditional_puts(self) -> None:
        with translating_errors(f"write to {self.uri}"):
            server = (endpoint(), self._bucket)
        with _trust_lock:
            if server in _trusted:
                return
            probe = f".probe.{secrets.token_hex(8)}{PARTIAL_SUFFIX}"
            # The second put must be refused. The third is for a `gc` that came between them.
            honoured = any(not self._put_if_absent(probe, b"probe")[0] for _ in range(3))
            with suppress(FoldkinError):  # Committing does not need the right to delete.
                self.delete([probe])
            if not honoured:
                raise self._unsafe_server()
            _trusted.add(server)

    def _unsafe_server(self) -> InputError:
        return InputError(
            f"cannot keep a store in {self.uri}: the server at {endpoint()} does not honour "
            "conditional puts (If-None-Match), so two runs could overwrite each other's commits. "
            "Use a server that does, such as Amazon S3 or a current MinIO, or a shared disk"
        )
