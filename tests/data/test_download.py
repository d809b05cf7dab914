"""Every mirror here is a server of the test's own, on loopback."""

import gzip
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from checkout import Checkout, only
from data.raw_files import HTML, idx, random_images, source_of
from uqflow.core.errors import UqflowError
from uqflow.data.image_sets import download as downloading
from uqflow.data.image_sets.download import default_mirrors, download
from uqflow.data.image_sets.sources import IDX_FILES, SOURCES

FILE = IDX_FILES[0]
CONTENT = idx(random_images(3))
PACKED = gzip.compress(CONTENT)
SOURCE = source_of("digits", {FILE: CONTENT})


class Mirror(BaseHTTPRequestHandler):
    """The first part of the path says how to behave."""

    def do_GET(self):
        self.server.requested.append(self.path)
        match self.path.split("/")[1]:
            case "good":
                self.answer(PACKED)
            case "moved":
                self.answer(b"", 302, {"Location": f"/good/{FILE}"})
            case "encoded":
                self.answer(PACKED, headers={"Content-Encoding": "gzip"})
            case "forbidden":
                self.answer(HTML, 403)
            case "html":
                self.answer(HTML)
            case "truncated":
                self.answer(PACKED[:100])
            case "other":
                self.answer(gzip.compress(idx(random_images(3, seed=1))))
            case "dropped":
                self.answer(PACKED[:100], headers={"Content-Length": len(PACKED)})
            case "stalled":
                self.answer(PACKED[:100], headers={"Content-Length": len(PACKED)})
                self.server.closing.wait()
            case "silent":
                self.server.closing.wait()
            case "dripping":
                # Each byte comes in time for the socket, but the headers never end.
                self.wfile.write(b"HTTP/1.0 200 OK\r\nServer: ")
                while not self.server.closing.wait(0.02):
                    self.wfile.write(b".")

    def answer(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Mirror)
        self.requested = []
        self.closing = threading.Event()

    def mirrors(self, *behaviours):
        return [f"http://127.0.0.1:{self.server_port}/{behaviour}/" for behaviour in behaviours]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def closed_mirror():
    """A port that is ours for the length of the test, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/"


@pytest.fixture
def fetch(tmp_path):
    def fetch(mirrors):
        destination = tmp_path / "downloads" / FILE
        download(SOURCE, FILE, mirrors, destination, tmp_path / "data")
        return destination.read_bytes()

    return fetch


BAD_MIRRORS = {
    "forbidden": "HTTP 403",
    "html": "the file does not have the recorded content",
    "other": "the file does not have the recorded content",
    "truncated": "the file is cut short",
    "dropped": "the connection failed",
}


def test_the_first_good_mirror_ends_the_search(server, fetch):
    assert fetch(server.mirrors("good", "forbidden")) == PACKED
    assert server.requested == [f"/good/{FILE}"]


def test_a_url_without_a_final_slash_is_the_file_itself(server, fetch):
    (folder,) = server.mirrors("good")
    assert fetch([folder + "renamed.gz"]) == PACKED
    assert server.requested == ["/good/renamed.gz"]


def test_a_redirect_is_followed(server, fetch):
    assert fetch(server.mirrors("moved")) == PACKED


def test_a_file_that_is_unpacked_in_transit_is_accepted(server, fetch):
    assert fetch(server.mirrors("encoded")) == CONTENT


@pytest.mark.parametrize("bad", BAD_MIRRORS)
def test_a_bad_mirror_gives_way_to_the_next(server, fetch, bad):
    assert fetch(server.mirrors(bad, "good")) == PACKED
    assert server.requested == [f"/{bad}/{FILE}", f"/good/{FILE}"]


@pytest.mark.parametrize(("bad", "reason"), BAD_MIRRORS.items())
def test_a_bad_file_is_explained_and_never_kept(server, fetch, tmp_path, bad, reason):
    with pytest.raises(UqflowError, match=rf"/{bad}/{FILE} \({reason}"):
        fetch(server.mirrors(bad))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("hanging", ["silent", "dripping", "stalled"])
def test_a_mirror_that_hangs_is_given_up(server, fetch, tmp_path, monkeypatch, hanging):
    monkeypatch.setattr(downloading, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(UqflowError) as failure:
        fetch(server.mirrors(hanging, "forbidden"))
    for url in server.mirrors(hanging, "forbidden"):
        assert url in str(failure.value)
    assert not any(tmp_path.iterdir())


def test_an_oversized_file_is_refused(server, fetch, monkeypatch):
    monkeypatch.setattr(downloading, "MAX_BYTES", len(PACKED) - 1)
    with pytest.raises(UqflowError, match="far too large"):
        fetch(server.mirrors("good"))


def test_failure_says_which_file_where_to_get_it_and_where_to_put_it(
    server, closed_mirror, fetch, tmp_path
):
    (forbidden,) = server.mirrors("forbidden")
    with pytest.raises(UqflowError) as failure:
        fetch([forbidden, closed_mirror])
    what, *where_from, where_to, way_out = str(failure.value).splitlines()
    assert what.startswith(f"{FILE} of digits is not on this machine")
    assert where_from == [
        f"  {forbidden}{FILE} (HTTP 403)",
        f"  {closed_mirror}{FILE} (the connection failed)",
    ]
    assert f"put it in {tmp_path}/data/digits/" in where_to
    assert "`make demo` needs no data" in way_out


@pytest.mark.parametrize("name", SOURCES)
def test_the_default_mirrors_cannot_hang_for_a_minute(name):
    mirrors = default_mirrors(SOURCES[name])
    # At worst each one answers at the last moment, and then sends nothing.
    longest_wait = 2 * downloading.TIMEOUT_SECONDS * len(mirrors)
    assert len(mirrors) >= 2
    assert longest_wait < 60


def test_snakemake_without_data_or_network_explains_and_uses_no_stand_in(tmp_path, closed_mirror):
    config = only(hybrid_mnist={"methods": {"mcd": {}}})
    checkout = Checkout.create(
        tmp_path, config | {"mirrors": {name: [closed_mirror] for name in SOURCES}}
    )
    output = checkout.run("results/tiny/metrics.csv", "--cores", "1", succeeds=False)
    assert any(f"{file} of mnist is not on this machine" in output for file in IDX_FILES)
    assert closed_mirror in output
    assert "put it in resources/mnist/" in output
    assert "`make demo` needs no data" in output
    assert "Traceback" not in output
    assert not any(path.is_file() for path in (tmp_path / "resources").rglob("*"))
    assert checkout.products() == {}
