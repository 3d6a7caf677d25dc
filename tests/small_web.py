"""A web of made-up hosts, all on one loopback server, and a person who notes each question."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nava.domain.ports import Answer
from tests.rig import call


def fetch(url, **more):
    return call("web_fetch", url=url, **more)


def link(url):
    return f'<p><a href="{url}">more</a></p>'


class Person:
    def __init__(self, agrees=True):
        self.agrees, self.asked = agrees, []

    def __call__(self, question):
        self.asked.append(question.request)
        return Answer(self.agrees, "test")


def told(rig, objective, *steps, settings=None, **options):
    """As `rig.run`, with the user's own words."""
    with rig.nava(config=settings and rig.yaml(settings), **rig.watching(steps) | options) as nava:
        run = nava.run(objective).run_id
        assert nava.replay(run).divergence is None
        return nava.state(run)


class Web(ThreadingHTTPServer):
    """A page is HTML, bytes, or a function that gives a status, headers and a body."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.pages, self.seen, self.tokens = {}, [], []

    def got(self, host):
        return [url for url in self.seen if url.startswith(f"http://{host}")]

    def end(self):
        self.shutdown()
        self.server_close()


@contextmanager
def small_web(monkeypatch):
    """It is the user's proxy, so it serves any name. No name is ever looked up."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *more, **options):
        if host not in ("127.0.0.1", "localhost"):
            raise socket.gaierror("unknown name")
        return look_up(host, *more, **options)

    web = Web()
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("http_proxy", f"http://{web.host}")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield web
    finally:
        web.end()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.path if "://" in self.path else f"http://{self.headers['host']}{self.path}"
        self.server.seen.append(url)
        self.server.tokens.append(self.headers["authorization"])
        page = self.server.pages.get(url, "Nothing here.")
        status, headers, body = page() if callable(page) else (200, {}, page)
        body = body if isinstance(body, bytes) else body.encode()
        usual = {"content-type": "text/html; charset=utf-8", "content-length": len(body)}
        self.send_response(status)
        for name, value in (usual | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
