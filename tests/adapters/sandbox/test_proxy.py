"""The proxy alone. Every connection is to a loopback server that the test started."""

import base64
import socket
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from nava.adapters.sandbox.proxy import Proxy
from nava.adapters.sandbox.routes import entry_for, may_reach
from tests.adapters.sandbox.bench import serving


def request(proxy, line, headers="", body=""):
    login = urlsplit(proxy.variables()["HTTP_PROXY"]).netloc.partition("@")[0]
    login = base64.b64encode(login.encode()).decode()
    head = f"{line} HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Basic {login}\r\n{headers}"
    return f"{head}\r\n{body}"


def send(proxy, text):
    with socket.create_connection(("127.0.0.1", proxy.port), 10) as client:
        client.sendall(text.encode())
        return client.makefile("rb").read().decode()


@pytest.mark.parametrize(
    ("destination", "kind"),
    [
        ("a.test", "name"),
        ("a.test:8080", None),
        ("x.a.test", None),
        ("b.test", None),
        ("x.y.b.test", "wildcard"),
        ("x.b.test:8080", None),
        ("xb.test", None),
        ("named.b.test", "name"),
        ("x.c.test:81", "wildcard"),
        ("x.c.test", None),
        ("[::1]:81", "address"),
    ],
)
def test_an_entry_covers_only_what_it_names(destination, kind):
    entries = ["A.test:443", "*.b.test", "named.b.test", "*.c.test:81", "[::1]:81", "bad entry"]
    assert entry_for(destination, entries) == kind


@pytest.mark.parametrize(
    ("addresses", "kinds"),
    [
        ("1.2.3.4 2a00::1", "address name wildcard"),
        ("127.0.0.1 10.0.0.1 100.64.0.1 0.0.0.0 ::1 fd00::1 ::ffff:10.0.0.1", "address name"),
        ("fec0::1 ::10.0.0.1 64:ff9b:1::a00:1", "address name"),
        ("169.254.1.1 fe80::1 ::ffff:169.254.1.1 64:ff9b::a9fe:101 2002:a9fe:101::", "address"),
    ],
)
def test_which_addresses_each_kind_of_entry_may_reach(addresses, kinds):
    """Arithmetic only: nothing is connected to."""
    for address in addresses.split():
        found = [kind for kind in ("address", "name", "wildcard") if may_reach(kind, address)]
        assert found == kinds.split()


def test_a_name_reaches_this_machine_and_a_wildcard_does_not(site):
    named, other = (f"{name}.localhost:{site.server_port}" for name in ("named", "other"))
    with closing(Proxy([named, f"*.localhost:{site.server_port}"])) as proxy:
        assert send(proxy, request(proxy, f"GET http://{named}/page")).endswith("served")
        assert " 403 " in send(proxy, request(proxy, f"GET http://{other}/page"))
        assert proxy.contacts() == [(named, True), (other, False)]
    [(line, headers)] = site.seen
    assert (line, headers["Host"]) == ("GET /page HTTP/1.1", named)
    assert "Proxy-Authorization" not in headers


def test_a_large_body_is_passed_on_or_clearly_refused(site):
    for entry, answer in ((site.host, "got 5000000"), ("a.test", "only a.test.\n")):
        with closing(Proxy([entry])) as proxy:
            post = f"POST http://{site.host}/", "Content-Length: 5000000\r\n", "x" * 5_000_000
            assert send(proxy, request(proxy, *post)).endswith(answer)


@pytest.mark.parametrize(
    "line", ["GET /page", "GET ftp://{}/", "GET http://a@{}/", "CONNECT {}0000", "nonsense"]
)
def test_a_bad_request_gets_400(site, line):
    with closing(Proxy([site.host])) as proxy:
        assert " 400 " in send(proxy, request(proxy, line.format(site.host)))
        assert " 407 " in send(proxy, f"GET http://{site.host}/ HTTP/1.0\r\n\r\n")
        assert not proxy.contacts()


def test_a_server_that_is_down_gets_502(rig):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        with closing(Proxy([host])) as proxy:
            assert f"cannot reach {host}" in send(proxy, request(proxy, f"CONNECT {host}"))


def test_closing_ends_open_tunnels(site):
    proxy = Proxy([site.host])
    with socket.create_connection(("127.0.0.1", proxy.port), 10) as client:
        client.sendall(request(proxy, f"CONNECT {site.host}").encode())
        assert b" 200 " in client.recv(100)
        proxy.close()
        with suppress(ConnectionResetError):
            assert client.recv(100) == b""


class Upstream(BaseHTTPRequestHandler):
    """A proxy that plays the server too."""

    def do_GET(self):
        self.wfile.write(f"{self.path} {self.headers['Proxy-Authorization']}".encode())

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.wfile.write(self.rfile.readline())
        self.do_GET()


def test_the_users_own_proxy_is_used_but_not_for_what_they_exempt(site, monkeypatch):
    with serving(site.folder) as upstream, closing(Proxy([site.host])) as proxy:
        upstream.RequestHandlerClass = Upstream
        for name in ("http_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://me:p%40ss@{upstream.host}")
        login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
        get = request(proxy, f"GET http://{site.host}/page")
        assert send(proxy, get) == f"http://{site.host}/page {login}"
        tunnel = request(proxy, f"CONNECT {site.host}", body="hello\n")
        assert send(proxy, tunnel).endswith(f"hello\n{site.host} {login}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert send(proxy, get).endswith("served")


def test_a_refusal_by_the_users_own_proxy_leaves_no_connection_to_it(site, monkeypatch):
    with serving(site.folder) as upstream, closing(Proxy([site.host])) as proxy:
        monkeypatch.setenv("https_proxy", upstream.host)
        assert "answered 501" in send(proxy, request(proxy, f"CONNECT {site.host}"))
