"""An HTTP proxy on loopback that fails as networks and object stores do."""

import random
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

# unavailable: 503, not applied.   conflict: 409, not applied.   denied: 403, not applied.
# dropped: applied, but the connection closes with no reply.   cut: half of the body is sent.
Fault = Literal["unavailable", "conflict", "denied", "dropped", "cut"]

_REFUSALS = {
    "unavailable": (503, "SlowDown"),
    "conflict": (409, "ConditionalRequestConflict"),
    "denied": (403, "AccessDenied"),
}
_HOP_HEADERS = {"connection", "expect", "keep-alive", "transfer-encoding"}


class FaultProxy(ThreadingHTTPServer):
    """Forwards to `upstream` while it is entered. Clients use `endpoint`.

    `rates` gives each fault's chance a request, and `plan` scripts single faults. `requests` counts
    by kind (get, head, list, put, create, delete, begin, part, complete, abort) and `faults` counts
    those injected. `ignore_conditions` strips If-None-Match, which only moto lets pass, because the
    header is signed.
    """

    request_queue_size = 128

    def __init__(
        self, upstream: str, *, seed: int = 0, rates: Mapping[Fault, float] | None = None
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream).netloc
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.rates = dict(rates or {})
        self.ignore_conditions = False
        self.requests: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self._planned: defaultdict[str, deque[Fault | None]] = defaultdict(deque)
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def plan(self, kind: str, *faults: Fault | None) -> None:
        """Script the next requests of a kind, in order. `None` lets one through."""
        self._planned[kind].extend(faults)

    def next_fault(self, kind: str) -> Fault | None:
        with self._lock:
            self.requests[kind] += 1
            if self._planned[kind]:
                fault = self._planned[kind].popleft()
            else:
                chances = [*self.rates.values(), 1 - sum(self.rates.values())]
                (fault,) = self._random.choices([*self.rates, None], chances)
            if fault is None or (fault == "cut" and kind not in ("get", "list")):
                return None
            self.faults[fault] += 1
            return fault

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultProxy

    def handle(self) -> None:
        with suppress(ConnectionError, HTTPException):  # Clients are killed on purpose.
            super().handle()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _relay(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError
        fault = self.server.next_fault(self._kind())
        if fault in _REFUSALS:
            status, code = _REFUSALS[fault]
            headers, reply = {}, f"<Error><Code>{code}</Code></Error>".encode()
        else:
            status, headers, reply = self._forward(body)
        self.close_connection |= fault in ("dropped", "cut")
        if fault == "dropped":
            return
        self.send_response_only(status)
        for name, value in ({"content-length": str(len(reply))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply[: len(reply) // 2] if fault == "cut" else reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay

    def _forward(self, body: bytes) -> tuple[int, dict[str, str], bytes]:
        # The Host header is passed on as it came, because the client signed it.
        left_out = _HOP_HEADERS | ({"if-none-match"} if self.server.ignore_conditions else set())
        headers = {k: v for k, v in self.headers.items() if k.lower() not in left_out}
        with closing(HTTPConnection(self.server.upstream)) as connection:
            connection.request(self.command, self.path, body or None, headers)
            reply = connection.getresponse()
            kept = {k.lower(): v for k, v in reply.getheaders() if k.lower() not in _HOP_HEADERS}
            return reply.status, kept, reply.read()

    def _kind(self) -> str:
        query = parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        if "uploadId" in query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort"}[self.command]
        if self.command == "PUT" and "If-None-Match" in self.headers:
            return "create"
        for parameter, kind in (("list-type", "list"), ("uploads", "begin"), ("delete", "delete")):
            if parameter in query:
                return kind
        return self.command.lower()
