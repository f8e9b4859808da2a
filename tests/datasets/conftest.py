"""A loopback stand-in for NeuroVault and GitHub that can be told to misbehave."""

import gzip
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest


class Host(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # path -> bytes
        self.collections = {}  # number -> records
        self.faults = defaultdict(list)  # path -> what goes wrong with its next requests
        self.requests = []  # (path, Range header)
        self.max_limit = 1000
        self.honours_range = True
        self.edit_page = lambda page, limit, offset: page
        self.stalled, self.released = threading.Event(), threading.Event()

    def publish(self, number, records):
        """Serve a collection, with a distinct gzipped file behind each record."""
        for record in records:
            noise = np.random.default_rng(record["id"]).bytes(3000)
            content = record.pop("content", None) or gzip.compress(noise, 1)
            record.setdefault("file", f"{self.address}/media/images/{number}/{record['id']}.nii.gz")
            record["file_size"] = len(content)
            self.files[urlsplit(record["file"]).path] = content
        self.collections[number] = records

    def asked(self, path):
        return [start for asked, start in self.requests if asked == path]

    def handle_error(self, request, client_address):
        """Clients that hang up are part of the tests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        host, url = self.server, urlsplit(self.path)
        host.requests.append((url.path, self.headers["Range"]))
        fault = host.faults[url.path].pop(0) if host.faults[url.path] else None
        body, status, headers = self.content(url), 200, {}
        if isinstance(fault, int) or body is None:
            body, status = b"<html>Sorry</html>", fault or 404
        elif fault == "slow down":
            body, status, headers = b"", 429, {"Retry-After": "1"}
        elif fault == "html":
            body = b"<html>Sign in to the network</html>"
        elif self.headers["Range"] and host.honours_range:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers = {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
            body, status = body[start:], 206 if start < len(body) else 416
        middle = len(body) // 2
        if fault == "flip":
            body = body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]
        self.close_connection = fault in ("cut", "stall", "hang up")
        if fault == "hang up":
            return
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:middle] if self.close_connection else body)
        if fault == "stall":
            host.stalled.set()
            host.released.wait(60)

    def content(self, url):
        host = self.server
        route = re.fullmatch(r"/api/collections/(\d+)/(images/)?", url.path)
        if url.path in host.files or not route or int(route[1]) not in host.collections:
            return host.files.get(url.path)
        records = host.collections[int(route[1])]
        if not route[2]:
            about = {"name": "Made\x1b[2J up", "DOI": "10.0/x", "number_of_images": len(records)}
            return json.dumps(about).encode()
        query = dict(parse_qsl(url.query))
        limit, offset = int(query.get("limit", 100)), int(query.get("offset", 0))
        page = {"count": len(records), "results": records[offset:][: min(limit, host.max_limit)]}
        return json.dumps(host.edit_page(page, limit, offset)).encode()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and no address to download from until a test starts a host."""
    monkeypatch.setenv("EIGENDECODE_CACHE", str(tmp_path / "lab" / "cache"))
    monkeypatch.setenv("EIGENDECODE_NEUROVAULT_URL", "offline:")
    monkeypatch.setenv("EIGENDECODE_PUBLISHED_URL", "offline:")
    return tmp_path / "lab" / "cache"


@pytest.fixture
def host(cache, monkeypatch):
    with Host() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EIGENDECODE_NEUROVAULT_URL", server.address)
        monkeypatch.setenv("EIGENDECODE_PUBLISHED_URL", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("eigendecode.datasets.download.BACKOFF", 0)
        yield server
        server.released.set()
        server.shutdown()
