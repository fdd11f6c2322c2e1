import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from agent_plugin_local.cache import FALLBACK

from tests.plugins.local.helpers import write_checkpoint


class Hub(BaseHTTPRequestHandler):
    """The two routes of a model hub that downloads use, over a folder of repositories."""

    def do_GET(self):
        hub, parts = self.server, self.path.partition("?")[0].strip("/").split("/")
        listing = parts[0] == "api"
        folder = hub.root.joinpath(*(parts[2:4] if listing else parts[:2]))
        hub.requests.append((parts[-1], self.headers["Range"]))
        if not folder.is_dir():
            return self.reply(403, b"{}")
        if listing:
            return self.reply(200, json.dumps([self.describe(file) for file in folder.iterdir()]).encode())
        data = (folder / parts[-1]).read_bytes()
        if hub.damage and parts[-1].endswith(".safetensors"):
            data = data[::-1]
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        return self.reply(206 if start else 200, data[start:])

    def describe(self, file):
        data = file.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        lfs = None if file.suffix == ".json" else {"size": len(data), "oid": digest, "pointerSize": 1}
        return {"type": "file", "path": file.name, "size": len(data), "oid": digest, "lfs": lfs}

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    """A hub that has a tiny stand-in for the fallback model and refuses all else. `.env` points a process at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.requests, server.damage = tmp_path / "hub", [], False
        server.settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        server.env = {**os.environ, **server.settings}
        write_checkpoint(server.root / FALLBACK)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from agent_plugin_local.convert import convert

    folder = tmp_path_factory.mktemp("tiny")
    convert(write_checkpoint(folder / "source"), folder / "tiny.gguf", lambda done, total: None)
    return folder / "tiny.gguf"
