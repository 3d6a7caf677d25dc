"""One request and its redirects. It uses a bare transport, which knows no cookies and no .netrc."""

import os
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import Any

import httpx2

from nava import __version__
from nava.adapters.errand import Errand
from nava.adapters.line import proxy_for
from nava.adapters.web.addresses import checked, destination_of, hosts_to_try
from nava.adapters.web.content import kind_of, text_of
from nava.adapters.web.converter import markdown_of
from nava.domain.errors import ToolError
from nava.domain.extras import install_command
from nava.domain.web import Page, Request

MAX_REDIRECTS = 5
CONNECT_S = 5  # For each address but the last, so that a dead one does not use up all the time.

_HEADERS = {
    "user-agent": f"nava/{__version__}",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "gzip, deflate",
}
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OURS = ("host", "content-length", "transfer-encoding", "connection", "upgrade")


def exchange(request: Request, private: bool, errand: Errand) -> Page:
    url, request = checked(request.url), request._replace(headers=_headers(request.headers))
    try:
        for _ in range(MAX_REDIRECTS + 1):
            with _opened(url, request, private, errand) as response:
                page = Page(str(url), response.status_code, headers=dict(response.headers))
                if not response.has_redirect_location:
                    return _read(page, request, response, errand)
                target = url.join(response.headers["location"])
            if not (request.follow and request.method == "GET" and _follows(url, target)):
                return page._replace(redirect=str(target))
            url = target
    except httpx2.TimeoutException as error:
        raise ToolError(errand.too_slow) from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        cause = str(error)[:200] or type(error).__name__
        raise ToolError(f"Cannot fetch from {destination_of(url)}: {cause}.") from error
    raise ToolError(f"{destination_of(url)} redirected more than {MAX_REDIRECTS} times.")


def _headers(extra: Mapping[str, str]) -> dict[str, str]:
    for name, value in extra.items():
        if not _NAME.fullmatch(name) or name.lower() in _OURS:
            raise ToolError(f"The header {name!r} cannot be set.")
        # The value stays out of the message: it may be a secret.
        if not (value.isascii() and value.strip().isprintable()):
            raise ToolError(f"The value of the header {name} must be one line of ASCII.")
    return _HEADERS | {name.lower(): value.strip() for name, value in extra.items()}


def _follows(url: httpx2.URL, target: httpx2.URL) -> bool:
    try:
        same = destination_of(checked(str(target))) == destination_of(url)
    except ToolError:
        return False
    return same and target.scheme in (url.scheme, "https")


@contextmanager
def _opened(
    url: httpx2.URL, request: Request, private: bool, errand: Errand
) -> Iterator[httpx2.Response]:
    proxy = proxy_for(url)
    *others, last = hosts_to_try(url, private=private, proxied=bool(proxy))

    def send(host: str, connect_s: float) -> httpx2.Response:
        extensions = {
            "timeout": httpx2.Timeout(errand.left_s(), connect=connect_s).as_dict(),
            "sni_hostname": url.raw_host.decode(),
            "trace": partial(_watch, errand),
        }
        named = {"host": url.netloc.decode(), **request.headers}
        pinned = url.copy_with(host=host, fragment=None)
        return transport.handle_request(
            httpx2.Request(
                request.method, pinned, headers=named, content=request.body, extensions=extensions
            )
        )

    def connect() -> httpx2.Response:
        for host in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return send(host, min(CONNECT_S, errand.left_s() / 2))
        return send(last, errand.left_s())

    trusted = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    try:
        transport = httpx2.HTTPTransport(verify=trusted, proxy=proxy)
    except (ImportError, ValueError, httpx2.InvalidURL):
        # The cause may quote the proxy's password.
        raise ToolError(
            "The proxy that the environment names cannot be used. Expected http://HOST:PORT; "
            f"a SOCKS proxy needs: {install_command('socksio')}"
        ) from None
    with transport, closing(connect()) as response:
        yield response


@cache
def _tls(*_certificates: str | None) -> ssl.SSLContext:
    """Loading the certificates takes longer than many a request."""
    return httpx2.create_ssl_context()


def _watch(errand: Errand, event: str, info: dict[str, Any]) -> None:
    if event.endswith("connect_tcp.complete"):
        errand.watch(info["return_value"].get_extra_info("socket"))
    # CONNECT only asks a proxy for a line.
    sending = event.endswith("send_request_headers.started")
    if sending and info["request"].method not in (b"GET", b"CONNECT"):
        errand.commit()


def _read(page: Page, request: Request, response: httpx2.Response, errand: Errand) -> Page:
    if request.form == "headers":
        return page
    media = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not (kind := kind_of(media)) and request.form != "bytes":
        if response.is_error:
            return page
        raise ToolError(
            f"That is {media[:80]!r}. Only HTML, text, JSON and XML can be read; web_download "
            "saves a file."
        )
    chunks, size = [], 0
    for chunk in response.iter_bytes():
        chunks.append(chunk)
        if (size := size + len(chunk)) > request.max_mb * 10**6:
            raise ToolError(f"It is larger than the limit of {request.max_mb} MB.")
    body, charset = b"".join(chunks), response.charset_encoding or ""
    if request.form == "bytes":
        return page._replace(body=body)
    if kind == "text":
        return page._replace(text=text_of(body, charset))
    text, links = markdown_of(body, charset, page.url, request.form, errand)
    return page._replace(text=text, links=links)
