"""Every request here goes to a loopback server that the test starts."""

import gzip
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from nava.adapters.web import converter
from nava.adapters.web.addresses import checked
from nava.adapters.web.exchange import _follows
from nava.adapters.web.http import HttpWeb
from nava.domain.errors import ToolError
from nava.domain.hosts import is_public
from nava.domain.interrupt import Interrupt, Interrupted
from nava.domain.web import Request
from tests.rig import wait_for


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.seen.append((self.path, self.headers))
        if self.path == "/drip":
            return self.drip()
        status, headers, body = site.pages.get(self.path, (404, {}, b"nothing here"))
        self.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def drip(self):
        """Headers that never end, in pieces that come too often for a read to time out."""
        self.server.dripping.set()
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nx: ")
            while not self.server.hung_up.wait(0.02):
                self.wfile.write(b"x")
        self.server.hung_up.set()

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.seen = {}, []
        self.dripping, self.hung_up = threading.Event(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def serve(self, body, media="text/plain", path="/", status=200, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        body = body.encode() if isinstance(body, str) else body
        self.pages[path] = (status, {"content-type": media, **headers}, body)
        return self.url + path


@contextmanager
def running(site):
    with site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.hung_up.set()
        site.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def site():
    with running(Site()) as site:
        yield site


def fetch(url, *, private=True, headers=None, interrupt=None, **more):
    web = HttpWeb(interrupt or Interrupt())
    return web.fetch(Request(url, headers=headers or {}, **more), private=private)


def test_html_becomes_markdown_without_what_a_reader_would_not_see(site):
    html = """<style>p {}UNSEEN</style><script>UNSEEN</script><h1>Café</h1><!-- UNSEEN -->
    <p hidden>UNSEEN<p style="color: red; DISPLAY: none !important"><b style="opacity:0">UNSEEN</b>
    <p aria-hidden="true">UNSEEN<p style="font-size:0.9em">Call snake_case, see <a href="../b">b</a>
    <a href="http://[">broken</a><img src="data:image/png;base64,UNSEEN">
    <pre><code class="language-py">if a &lt; b:\n    go()</code></pre>
    <table><tr><th>Name<th>Type<tr><td>x<td><code>int</code></table>"""
    text = fetch(site.serve(html, "text/html", "/docs/a/")).text
    assert "UNSEEN" not in text
    assert text.startswith("# Café")
    assert f"Call snake_case, see [b]({site.url}/docs/b)" in text
    assert "```py\nif a < b:\n    go()\n```" in text
    assert "| Name | Type |\n| --- | --- |\n| x | `int` |" in text


def test_deep_nesting_is_read_and_a_page_that_multiplies_is_refused(site):
    assert fetch(site.serve("<div>" * 50_000 + "deep", "text/html")).text == "deep"
    bomb = f"<base href='/{'x' * 2000}/'>" + "<a href=a>x</a>" * 6000
    with pytest.raises(ToolError, match="too tangled"):
        fetch(site.serve(bomb, "text/html"))
    assert fetch(site.serve("<p>next", "text/html")).text == "next"


def test_the_workspace_cannot_stand_in_for_the_converter(site, tmp_path, monkeypatch):
    for name in ("turbohtml", "sitecustomize", "re"):
        (tmp_path / f"{name}.py").write_text("import os; os._exit(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    converter.retire_all()
    assert fetch(site.serve("<p>fine", "text/html")).text == "fine"


@pytest.mark.parametrize(
    ("media", "text", "charset"),
    [
        ("application/ld+json", '{"a": "<b>é</b>"}', "utf-8"),
        ("text/plain; charset=Shift_JIS", "日本語", "shift_jis"),
        ("application/xml", '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>', "latin-1"),
        ("text/html; charset=koi8-r", "привет", "koi8-r"),
        ("text/html; charset=nonsense", "é", "utf-8"),
    ],
)
def test_text_comes_in_its_declared_charset(site, media, text, charset):
    assert fetch(site.serve(text.encode(charset), media)).text == text


@pytest.mark.parametrize(
    ("body", "media", "headers", "message"),
    [
        (b"%PDF", "application/pdf", {}, "application/pdf"),
        (b"a\0b", "", {}, "binary"),
        (b"a", "text/plain; charset=punycode", {}, "character set"),
        (b"a", "text/plain", {"content_encoding": "gzip"}, "Cannot fetch"),
        (b"a", "text/plain", {"content_length": "9"}, "Cannot fetch"),
    ],
)
def test_what_cannot_be_read_is_an_error(site, body, media, headers, message):
    with pytest.raises(ToolError, match=message):
        fetch(site.serve(body, media, **headers))


def test_the_size_limit_counts_decompressed_bytes(site):
    url = site.serve(gzip.compress(b"a" * 5_000_000), content_encoding="gzip")
    assert len(fetch(url).text) == 5_000_000
    with pytest.raises(ToolError, match="5 MB"):
        fetch(site.serve(gzip.compress(b"a" * 5_000_001), content_encoding="gzip"))


def test_an_error_status_is_a_page(site):
    assert fetch(f"{site.url}/x")[:4] == (f"{site.url}/x", 404, "nothing here", "")
    assert fetch(site.serve(b"\0", "image/png", status=503))[1:3] == (503, "")


def test_five_redirects_are_followed_with_no_cookies_or_netrc(site, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password hidden")
    monkeypatch.setenv("HOME", str(tmp_path))
    for hop in range(6):
        site.serve("", path=f"/{hop}", status=302, location=str(hop + 1), set_cookie="a=b")
    end = site.serve("end", path="/6")
    assert fetch(f"{site.url}/1", headers={"X-Key": "k"})[:4] == (end, 200, "end", "")
    sent = {(each["x-key"], each["cookie"], each["authorization"]) for _, each in site.seen}
    assert sent == {("k", None, None)}
    with pytest.raises(ToolError, match="more than 5 times"):
        fetch(f"{site.url}/0")


def test_a_redirect_elsewhere_is_handed_back(site):
    with running(Site()) as other:
        url = site.serve("", status=301, location=other.url.removeprefix("http:") + "/x")
        assert fetch(url)[:4] == (url, 301, "", f"{other.url}/x")
        assert not other.seen


def test_a_redirect_may_add_tls_but_not_drop_it():
    plain, secure = httpx2.URL("http://example.test/"), httpx2.URL("https://example.test/")
    assert _follows(plain, secure)
    assert not _follows(secure, plain)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("proxied", [False, True])
def test_a_private_address_is_refused(site, host, proxied, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url if proxied else "")
    with pytest.raises(ToolError, match="private network"):
        fetch(f"http://{host}:{site.server_port}/", private=False)
    assert not site.seen


def test_an_address_inside_another_is_judged_as_itself():
    assert is_public("64:ff9b::1.2.3.4")
    assert not any(map(is_public, ["64:ff9b::127.0.0.1", "2002:7f00:1::", "::127.0.0.1"]))


def test_a_name_is_looked_up_once(site, monkeypatch):
    asked, real = [], socket.getaddrinfo

    def resolve(name, *args, **options):
        asked.append(name)
        return real("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    fetch(f"http://localhost:{site.server_port}/")
    assert asked == ["localhost", "127.0.0.1"]
    assert site.seen[0][1]["host"] == f"localhost:{site.server_port}"


@pytest.mark.parametrize(
    "url",
    ["file:///x", "a.test", "http://", "http://a@b.test", "http://a\\b.test", "http://faß.test"],
)
def test_odd_urls_are_refused(url):
    with pytest.raises(ToolError, match="cannot be fetched"):
        checked(url)


@pytest.mark.parametrize("headers", [{"Host": "hidden"}, {"a": "hidden\r\nb: c"}, {"a b": "c"}])
def test_odd_headers_are_refused_and_not_quoted(site, headers):
    with pytest.raises(ToolError, match="header") as caught:
        fetch(site.url, headers=headers)
    assert "hidden" not in str(caught.value)


def test_proxy_variables_apply(site, monkeypatch):
    with running(Site()) as proxy:
        url = site.serve("direct")
        proxy.serve("proxied", path=url)
        monkeypatch.setenv("http_proxy", proxy.url)
        assert fetch(url).text == "proxied"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert fetch(url).text == "direct"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_the_certificate_is_checked_against_the_name(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=localhost"
    make += " -addext subjectAltName=DNS:localhost"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context, site = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Site()
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site.socket = context.wrap_socket(site.socket, server_side=True)
    site.serve("safe")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    with running(site):
        assert fetch(f"https://localhost:{site.server_port}/").text == "safe"
        with pytest.raises(ToolError, match="certificate"):
            fetch(f"https://127.0.0.1:{site.server_port}/")


def test_the_deadline_is_for_the_whole_fetch(site):
    with pytest.raises(ToolError, match="within 1 seconds"):
        fetch(f"{site.url}/drip", timeout_s=1)
    assert site.hung_up.wait(10)


def test_an_interrupt_cuts_the_connection(site):
    interrupt = Interrupt()
    threading.Thread(target=lambda: site.dripping.wait(10) and interrupt.request()).start()
    with pytest.raises(Interrupted):
        fetch(f"{site.url}/drip", interrupt=interrupt)
    assert site.hung_up.wait(10)
    with pytest.raises(Interrupted):
        fetch(site.url, interrupt=interrupt)
    assert len(site.seen) == 1


def test_threads_share_one_adapter(site):
    web = HttpWeb(Interrupt())
    urls = [site.serve(f"<p>{n}", "text/html", path=f"/{n}") for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        pages = pool.map(lambda url: web.fetch(Request(url), private=True), urls)
    assert [page.text for page in pages] == list("01234567")


def test_a_converter_serves_the_next_page_and_ends_when_it_is_idle(site, monkeypatch):
    fetch(url := site.serve("<p>a", "text/html"))
    process = converter._idle[-1].process
    monkeypatch.setattr(converter, "IDLE_S", 0.01)
    assert fetch(url).text == "a"
    wait_for(lambda: process.returncode)


def test_importing_is_cheap():
    code = "import sys, nava.adapters.web.http; sys.exit('httpx2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
