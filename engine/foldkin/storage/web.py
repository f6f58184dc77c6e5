"""Inputs at http(s):// URLs.

A URL may hold a password or a signature. urllib is used because it logs nothing, and its
exceptions, which quote the URL, are never chained to ours.
"""

import ssl
import string
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse, InvalidURL
from typing import BinaryIO
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from foldkin.errors import InputError, StorageError
from foldkin.storage.download import Download
from foldkin.storage.locations import display_name
from foldkin.storage.retries import TransientError, is_transient_status

_TIMEOUT = 60  # seconds of silence
_PARTIAL_CONTENT = 206


def open_input(url: str) -> BinaryIO:
    return _WebDownload(url).start()


class _WebDownload(Download):
    def __init__(self, url: str) -> None:
        super().__init__(display_name(url))
        self._url = url
        self._version: str | None = None

    def _request(self) -> HTTPResponse:
        if self._position and self._version is None:
            raise self._cannot_resume()
        with self._translating_errors():
            request = _request_for(self._url)
            if self._position and self._version:
                request.add_header("Range", f"bytes={self._position}-")
                request.add_header("If-Range", self._version)
            response: HTTPResponse = urlopen(request, timeout=_TIMEOUT)
        if not self._position:
            self._size, self._version = response.length, _version_of(response)
        elif not self._continues(response):
            response.close()
            raise self._cannot_resume()
        return response

    def _receive(self, count: int) -> bytes:
        with self._translating_errors():
            return self._body.read1(count)

    def _continues(self, response: HTTPResponse) -> bool:
        return (
            response.status == _PARTIAL_CONTENT
            and response.headers.get("Content-Range", "").startswith(f"bytes {self._position}-")
            and _version_of(response) in (self._version, None)
        )

    def _cannot_resume(self) -> StorageError:
        return StorageError(
            f"the download of {self.name} broke off after {self._position:,} bytes, and the server "
            "cannot continue the same file. Run the command again, or download the file first"
        )

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except HTTPError as error:
            error.close()
            answer = f"the server answered HTTP {error.code}"
            if is_transient_status(error.code):
                raise TransientError(answer) from None
            if self._position:
                raise self._cannot_resume() from None
            raise InputError(f"cannot read {self.name}: {answer}. Check the URL") from None
        except (InvalidURL, ValueError):
            raise InputError(f"cannot read {self.name}: it is not a valid URL") from None
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise InputError(
                    f"cannot read {self.name}: its certificate is not trusted "
                    f"({cause.verify_message}). SSL_CERT_FILE can name other authorities"
                ) from None
            raise TransientError(getattr(cause, "strerror", None) or type(cause).__name__) from None


def _request_for(url: str) -> Request:
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0:  # Reading the port also checks that it is a number.
        raise InvalidURL
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = Request(quote(bare, safe=string.punctuation), headers={"User-Agent": "foldkin"})
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        # Unredirected, so that the password goes to this host alone.
        request.add_unredirected_header(
            "Authorization", f"Basic {b64encode(login.encode()).decode()}"
        )
    return request


def _version_of(response: HTTPResponse) -> str | None:
    tag = response.headers.get("ETag")
    # A weak tag does not promise the same bytes.
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified")
