import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from canwarden.study.datasets import DATASETS

CONTENT = b"not really ROAD" * 1000


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A loopback server that stands in for the publisher; `asked` lists its requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"/cut": CONTENT[:100], "/altered": CONTENT.upper()}.get(self.path, CONTENT))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        checksum = f"md5:{hashlib.md5(CONTENT).hexdigest()}"
        monkeypatch.setitem(
            DATASETS, "road", replace(DATASETS["road"], url=server.url + "/", checksum=checksum)
        )
        monkeypatch.setenv("CANWARDEN_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_it_downloads_once_and_again_only_if_the_copy_is_damaged(cli, server, tmp_path):
    path = tmp_path / "data" / "road.zip"
    for _ in range(2):
        assert cli("data", "road", "--json").json["path"] == str(path)
    assert len(server.asked) == 1
    path.write_bytes(b"damaged")
    assert cli("data", "road").status == 0
    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("path", "cause"), [("/gone", "404"), ("/cut", "failed"), ("/altered", "does not match")]
)
def test_a_bad_download_is_refused_and_leaves_nothing(cli, server, tmp_path, path, cause):
    assert cause in cli("data", "road", "--mirror", server.url + path).refusal
    assert not list(tmp_path.glob("data/*"))
