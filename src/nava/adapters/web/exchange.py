"""One GET and its redirects. It uses a bare transport, which knows no cookies and no .netrc."""

import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import httpx2

from nava import __version__
from nava.adapters.line import proxy_for
from nava.adapters.web.addresses import checked, destination_of, hosts_to_try
from nava.adapters.web.content import kind_of, text_of
from nava.adapters.web.errand import Errand
from nava.domain.errors import ToolError
from nava.domain.web import Page

MAX_BYTES = 5_000_000
MAX_REDIRECTS = 5
CONNECT_S = 5  # For each address but the last, so that a dead one does not use up all the time.

_HEADERS = {
    "user-agent": f"nava/{__version__}",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "gzip, deflate",
}
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OURS = ("host", "content-length", "transfer-encoding", "connection", "upgrade")


def get(address: str, private: bool, extra: Mapping[str, str], errand: Errand) -> Page:
    url, headers = checked(address), _headers(extra)
    try:
        for _ in range(MAX_REDIRECTS + 1):
            with _opened(url, private, headers, errand) as response:
                if not response.has_redirect_location:
                    return Page(str(url), response.status_code, _read(url, response, errand), "")
                target = url.join(response.headers["location"])
            if not _follows(url, target):
                return Page(str(url), response.status_code, "", str(target))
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
    url: httpx2.URL, private: bool, headers: dict[str, str], errand: Errand
) -> Iterator[httpx2.Response]:
    proxy = proxy_for(url)
    *others, last = hosts_to_try(url, private=private, proxied=bool(proxy))

    def send(host: str, connect_s: float) -> httpx2.Response:
        extensions = {
            "timeout": httpx2.Timeout(errand.left_s(), connect=connect_s).as_dict(),
            "sni_hostname": url.raw_host.decode(),
            "trace": partial(_watch, errand),
        }
        named = {"host": url.netloc.decode(), **headers}
        pinned = url.copy_with(host=host, fragment=None)
        request = httpx2.Request("GET", pinned, headers=named, extensions=extensions)
        return transport.handle_request(request)

    def connect() -> httpx2.Response:
        for host in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return send(host, min(CONNECT_S, errand.left_s() / 2))
        return send(last, errand.left_s())

    try:
        transport = httpx2.HTTPTransport(proxy=proxy)
    except (ImportError, ValueError, httpx2.InvalidURL):
        # The cause may quote the proxy's password.
        raise ToolError(
            "The proxy that the environment names cannot be used. Expected http://HOST:PORT; "
            "a SOCKS proxy needs `pip install socksio`."
        ) from None
    with transport, closing(connect()) as response:
        yield response


def _watch(errand: Errand, event: str, info: dict[str, Any]) -> None:
    if event.endswith("connect_tcp.complete"):
        # A copy, since TLS takes the original over, and this thread may close it at any time.
        errand.at_end(partial(_hang_up, info["return_value"].get_extra_info("socket").dup()))


def _hang_up(connection: socket.socket) -> None:
    with connection:
        connection.shutdown(socket.SHUT_RDWR)


def _read(url: httpx2.URL, response: httpx2.Response, errand: Errand) -> str:
    media = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not (kind := kind_of(media)):
        if response.is_error:
            return ""
        raise ToolError(f"That is {media[:80]!r}. Only HTML, text, JSON and XML can be read.")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise ToolError(f"The page is larger than the limit of {MAX_BYTES // 10**6} MB.")
    return text_of(bytes(body), kind, response.charset_encoding or "", str(url), errand)
