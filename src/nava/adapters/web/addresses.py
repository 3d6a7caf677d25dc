"""Where a request may go, and by which way."""

import socket

import httpx2

from nava.domain.errors import ToolError
from nava.domain.hosts import destination, is_local, is_public


def checked(url: str) -> httpx2.URL:
    """Policy judged `destination(url)`, so the client must read the same host in it."""
    try:
        parsed = httpx2.URL(url)
        if parsed.scheme not in ("http", "https") or not parsed.raw_host:
            raise ValueError("expected one that begins with https:// or http://")
        if destination(url) != destination_of(parsed):
            raise ValueError("its host can be read in two ways; write it in plain ASCII")
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"That URL cannot be fetched: {error}.") from error
    return parsed


def destination_of(url: httpx2.URL) -> str:
    return destination(url.netloc.decode("ascii"))


def hosts_to_try(url: httpx2.URL, *, private: bool, proxied: bool) -> list[str]:
    """Addresses, so that a second look-up cannot answer differently. A proxy gets the name."""
    name = url.raw_host.decode("ascii")
    if private and proxied:
        return [name]
    try:
        found = [str(each[4][0]) for each in socket.getaddrinfo(name, 0, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError) as error:
        # Behind a proxy, outside names often resolve only there.
        if not proxied or is_local(destination_of(url)):
            raise ToolError(f"Cannot find the host {name}: {error}.") from error
        found = []
    if not private and not all(map(is_public, found)):
        raise ToolError(f"{name} is on this machine or a private network, so it was not fetched.")
    return [name] if proxied else list(dict.fromkeys(found))
