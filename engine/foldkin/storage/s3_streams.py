"""Inputs and outputs of any length on S3."""

import io
import logging
import secrets
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any, BinaryIO, cast

from foldkin.errors import FoldkinError, InputError, StorageError
from foldkin.storage.download import Download
from foldkin.storage.locations import display_name
from foldkin.storage.s3_client import RefusedError, client, request, split_uri, translating_errors
from foldkin.storage.s3_folder import S3Folder

log = logging.getLogger(__name__)

_FIRST_PART_BYTES = 8 << 20
_PARTS_PER_STEP = 250
_PARTS_IN_FLIGHT = 3


def part_bytes(number: int) -> int:
    """Size the part of this number, from 1.

    An output's length is not known in advance, and S3 takes 10,000 parts. Growing them keeps small
    outputs cheap in memory, and lets large ones reach 1.7 TB with parts of at most 320 MiB.
    """
    return _FIRST_PART_BYTES * (1 + (number - 1) // _PARTS_PER_STEP)


def expand_input(uri: str) -> list[str]:
    bucket, key = split_uri(uri)
    if key and not key.endswith("/") and _head(f"read {display_name(uri)}", bucket, key):
        return [uri]
    folder = S3Folder(uri)
    files = [f"{folder.uri}/{file.key}" for file in folder.list() if "/." not in f"/{file.key}"]
    if not files:
        raise InputError(f"cannot read {display_name(uri)}: no object has this name or prefix")
    return files


def open_input(uri: str) -> BinaryIO:
    return _S3Download(uri).start()


def check_output(uri: str) -> None:
    # Starting an upload needs the same right as finishing one, and touches no object.
    upload = _Upload(uri)
    upload.begin()
    upload.abort()


@contextmanager
def open_output(uri: str) -> Iterator[BinaryIO]:
    with _Upload(uri) as upload:
        try:
            yield cast(BinaryIO, upload)
            upload.finish()
        except BaseException:
            upload.abort()
            raise


class _S3Download(Download):
    def __init__(self, uri: str) -> None:
        super().__init__(display_name(uri))
        self._object = _object_at(uri)
        self._tag = ""

    def _request(self) -> Any:
        rest = {"Range": f"bytes={self._position}-", "IfMatch": self._tag} if self._position else {}
        try:
            with translating_errors(f"read {self.name}"):
                reply = client().get_object(**self._object, **rest)
        except RefusedError as error:
            if rest and error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.PRECONDITION_FAILED):
                raise self._changed() from None
            if error.status == HTTPStatus.NOT_FOUND:
                raise InputError(f"cannot read {self.name}: there is no such object") from None
            raise
        if not rest:
            self._size, self._tag = reply["ContentLength"], reply["ETag"]
        elif (reply["ETag"], self._position + reply["ContentLength"]) != (self._tag, self._size):
            reply["Body"].close()  # This server ignores the condition, or the range.
            raise self._changed()
        return reply["Body"]

    def _receive(self, count: int) -> bytes:
        from botocore.exceptions import FlexibleChecksumError

        with translating_errors(f"read {self.name}"):
            try:
                return self._body.read(count)
            except FlexibleChecksumError:
                # Resuming is no cure, because the damaged bytes have been handed on.
                raise StorageError(f"{self.name} differs from its checksum on S3") from None

    def _changed(self) -> StorageError:
        return StorageError(f"{self.name} changed while it was being read. Run the command again")


class _Upload(io.RawIOBase):
    """Sends full parts in the background. An output smaller than one part is a single request."""

    def __init__(self, uri: str) -> None:
        self._senders = ThreadPoolExecutor(_PARTS_IN_FLIGHT, "foldkin-upload")
        self._object = _object_at(uri)
        self._action = f"write {display_name(uri)}"
        self._upload_id = ""
        self._mark = {"foldkin-upload": secrets.token_hex(8)}
        self._unsent = bytearray()
        self._length = 0
        self._sending: deque[Future[dict[str, Any]]] = deque()
        self._sent: list[dict[str, Any]] = []

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._length

    def write(self, data: Any, /) -> int:
        before = len(self._unsent)
        self._unsent.extend(data)
        count = len(self._unsent) - before
        self._length += count
        while len(self._unsent) >= (size := part_bytes(self._next_number())):
            self._send(size)
        return count

    def begin(self) -> None:
        reply = request(
            self._action, "create_multipart_upload", Metadata=self._mark, **self._object
        )
        self._upload_id = reply["UploadId"]

    def finish(self) -> None:
        if not self._upload_id:
            request(self._action, "put_object", Body=self._unsent, **self._object)
            return
        if self._unsent:
            self._send(len(self._unsent))
        parts = self._sent + [part.result() for part in self._sending]
        try:
            self._request("complete_multipart_upload", MultipartUpload={"Parts": parts})
        except RefusedError:
            # After a lost reply the upload is unknown to the server, because it is complete.
            found = _head(self._action, self._object["Bucket"], self._object["Key"])
            if not found or not set(self._mark.values()) <= set(found["Metadata"].values()):
                raise

    def abort(self) -> None:
        """Free the parts, which S3 would otherwise keep, and bill, unseen."""
        self._senders.shutdown(cancel_futures=True)
        if self._upload_id:
            try:
                with suppress(RefusedError):  # It is gone already if a reply was lost.
                    self._request("abort_multipart_upload")
            except FoldkinError as error:
                log.warning("an unfinished upload may be left in the bucket: %s", error)

    def close(self) -> None:
        self._senders.shutdown(wait=False)
        super().close()

    def _next_number(self) -> int:
        return len(self._sent) + len(self._sending) + 1

    def _send(self, size: int) -> None:
        if not self._upload_id:
            self.begin()
        if len(self._sending) == _PARTS_IN_FLIGHT:
            self._sent.append(self._sending[0].result())
            self._sending.popleft()
        part = self._unsent[:size]
        del self._unsent[:size]
        self._sending.append(self._senders.submit(self._put_part, self._next_number(), part))

    def _put_part(self, number: int, part: bytearray) -> dict[str, Any]:
        reply = self._request("upload_part", PartNumber=number, Body=part)
        return {"PartNumber": number, "ETag": reply["ETag"]}

    def _request(self, operation: str, **parameters: Any) -> dict[str, Any]:
        return request(
            self._action, operation, UploadId=self._upload_id, **self._object, **parameters
        )


def _object_at(uri: str) -> dict[str, str]:
    bucket, key = split_uri(uri)
    if not key or key.endswith("/"):
        raise InputError(f"{display_name(uri)}: expected an object's name, found a prefix")
    return {"Bucket": bucket, "Key": key}


def _head(action: str, bucket: str, key: str) -> dict[str, Any] | None:
    try:
        return request(action, "head_object", Bucket=bucket, Key=key)
    except RefusedError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise
