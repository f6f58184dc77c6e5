"""The real encoder loader on two logical GPUs, against a model hub on loopback."""

import hashlib
import os
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from foldkin.encoders import load_encoder
from foldkin.execution import hardware, open_executor
from foldkin.pipeline.models import ModelHandle
from tests.execution.stages import Echo, no_check, shards


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """Serves a tiny ESM-2 under any hub id, and counts the transfers of each file."""
    from tests.encoders.checkpoints import write_esm2

    folder = write_esm2(tmp_path / "hub")
    transfers = Counter()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = folder / self.path.rpartition("/")[2]
            content = path.read_bytes() if path.is_file() else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("X-Error-Code", "" if content else "EntryNotFound")
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return path.name, content

        def do_GET(self):
            name, content = self.do_HEAD()
            transfers[name] += 1
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "models"))
        for name in "HF_HUB_CACHE", "HF_HUB_OFFLINE", "CUDA_VISIBLE_DEVICES":
            monkeypatch.delenv(name, raising=False)
        yield transfers
        server.shutdown()


@dataclass(frozen=True)
class NotedLoader:
    notes: Path

    def __call__(self):
        with self.notes.open("a") as notes:
            notes.write(os.environ["CUDA_VISIBLE_DEVICES"] + "\n")
        return load_encoder("example/tiny-esm2", device="cpu")


@dataclass
class Loading(Echo):
    """Loads the model as the pipeline does. No shard ends until both workers hold one."""

    model: ModelHandle | None = None
    folder: Path = Path()

    def prepare(self):
        self.model.encoder()

    def compute(self, rows):
        (self.folder / os.environ["CUDA_VISIBLE_DEVICES"]).touch()
        while len(list(self.folder.iterdir())) < 2:
            time.sleep(0.01)
        self.model.encoder().embed(["MKVL"] * len(rows), layers=[1], pooling="mean")
        return rows


def test_each_gpu_loads_the_model_once_and_the_node_downloads_it_once(
    tmp_path, downloads, monkeypatch
):
    monkeypatch.setattr(hardware, "count_gpus", lambda: 2)
    loader = NotedLoader(tmp_path / "loads")
    (tmp_path / "devices").mkdir()
    stage = Loading(model=ModelHandle(loader, "run"), folder=tmp_path / "devices")
    with open_executor(workers=None, ray=None, shard_timeout=300, check=no_check) as executor:
        for _ in range(2):
            assert executor.run(stage, shards(40, 4), lambda _: None) == []
    assert sorted(loader.notes.read_text().split()) == ["0", "1"]
    assert (downloads["config.json"], downloads["model.safetensors"]) == (1, 1)
