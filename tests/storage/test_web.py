import logging
import random
import threading
import traceback
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from foldkin.errors import InputError, StorageError
from foldkin.storage import open_input, retries

DATA = random.Random(0).randbytes(300_000)


class Handler(BaseHTTPRequestHandler):
    """Answers each request with the next of the server's `replies`: keywords for `reply`."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        self.close_connection = True
        self.reply(**(self.server.replies.pop(0) if self.server.replies else {}))

    def reply(self, status=200, cut=False, tag='"1"', ranges=True, chunked=False, moved=None):
        resumes = ranges and self.headers["Range"] and self.headers["If-Range"] == tag
        start = int(self.headers["Range"][len("bytes=") : -1]) if resumes else 0
        body = DATA[start:]
        headers = {
            "ETag": tag,
            "Location": moved,
            "Content-Range": resumes and f"bytes {start}-{len(DATA) - 1}/{len(DATA)}",
            "Content-Length": not chunked and len(body),
            "Transfer-Encoding": chunked and "chunked",
        }
        self.send_response_only(206 if resumes and status == 200 else status)
        for name, value in headers.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        if chunked:
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        self.wfile.write(body[: len(body) // 2] if cut else body)


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.seen = [], []
        server.handle_error = lambda *request: None  # The client hangs up on purpose.
        server.url = f"http://me:hunter%402@127.0.0.1:{server.server_port}/é a.fa?sig=hunter%2F3"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def download(url):
    with open_input(url) as file:
        return file.read()


@pytest.mark.parametrize("chunked", [False, True])
def test_a_download_resumes(site, chunked):
    cut = {"cut": True, "chunked": chunked}
    site.replies = [{"status": 503}, cut, {"status": 503}, cut, {"chunked": chunked}]
    assert download(site.url) == DATA
    assert site.replies == []


@pytest.mark.parametrize(
    ("replies", "error", "cause"),
    [
        ([{"cut": True, "tag": None}], StorageError, "broke off after 150,000 bytes"),
        ([{"cut": True, "tag": None, "chunked": True}], StorageError, "broke off"),
        ([{"cut": True}, {"ranges": False}], StorageError, "broke off"),
        ([{"cut": True}, {"tag": '"2"'}], StorageError, "broke off"),
        ([{"status": 503}] * retries.ATTEMPTS, StorageError, "503"),
        ([{"status": 404}], InputError, "404"),
    ],
)
def test_a_failed_download_raises_without_its_secrets(site, caplog, replies, error, cause):
    caplog.set_level(logging.DEBUG)
    site.replies = list(replies)
    with pytest.raises(error, match=cause) as raised:
        download(site.url)
    assert "a.fa" in str(raised.value)
    assert "hunter" not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_the_password_does_not_follow_a_redirect(site):
    site.replies = [{"status": 302, "moved": "/elsewhere"}]
    assert download(site.url) == DATA
    login = f"Basic {b64encode(b'me:hunter@2').decode()}"
    assert site.seen == [("/%C3%A9%20a.fa?sig=hunter%2F3", login), ("/elsewhere", None)]


@pytest.mark.parametrize("url", ["http://", "http://127.0.0.1:port/a.fa", "http://[::1/a.fa"])
def test_a_malformed_url_is_bad_input(url):
    with pytest.raises(InputError, match="not a valid URL"):
        download(url)
