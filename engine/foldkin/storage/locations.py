"""Telling paths from URLs, and naming either without its secrets."""

import os
import re
from typing import Literal

from foldkin.errors import InputError

Location = str | os.PathLike[str]
Kind = Literal["local", "s3", "http"]

STANDARD_STREAM = "-"
CREDENTIALS_ADVICE = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

_KINDS: dict[str, Kind] = {"s3": "s3", "http": "http", "https": "http"}
# One slash is matched too: `Path("s3://b/k")` becomes `s3:/b/k`, which is not meant as a folder.
_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+):(?P<slashes>//?)(?P<rest>.*)", re.DOTALL)
# The second form is a password with an unescaped slash in it, as AWS secret keys have.
_USER_AND_PASSWORD = re.compile(r"^(?:[^/?#]*|[^/?#:\[]*:(?!\d+[/?#]).*?)@", re.DOTALL)


def kind_of(location: Location) -> Kind:
    """Say what serves a location. Raises `InputError` for a URL that nothing here serves."""
    text = os.fspath(location)
    if not text:
        raise InputError("expected a path or a URL, found an empty name")
    url = _URL.fullmatch(text)
    if url is None:
        return "local"
    scheme = url["scheme"].lower()
    if scheme not in _KINDS:
        raise InputError(
            f"{display_name(text)}: {scheme}:// is not supported. Give a local path, s3:// (with "
            "AWS_ENDPOINT_URL for any S3-compatible service) or, for an input, http(s)://"
        )
    if url["slashes"] != "//":
        raise InputError(
            f"{display_name(text)}: expected two slashes after '{scheme}:'. "
            "In Python, pass a URL as a str, because Path drops one of them"
        )
    if scheme == "s3" and _USER_AND_PASSWORD.match(url["rest"]):
        raise InputError(
            f"{display_name(text)}: an s3:// location cannot hold credentials. {CREDENTIALS_ADVICE}"
        )
    return _KINDS[scheme]


def display_name(location: Location) -> str:
    """Name a location for logs and manifests: a URL loses its user, password and query."""
    text = os.fspath(location)
    if text == STANDARD_STREAM:
        return "standard input"
    url = _URL.fullmatch(text)
    if url is None:
        return text
    address = re.split(r"[?#]", _USER_AND_PASSWORD.sub("", url["rest"]))[0]
    return f"{url['scheme']}:{url['slashes']}{address}"
