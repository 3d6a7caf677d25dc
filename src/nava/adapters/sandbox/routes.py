"""Where the proxy may connect, and by which way."""

import base64
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from nava.domain import hosts

CONNECT_S = 30

Entry = Literal["address", "name", "wildcard"]


class Refused(Exception):
    """The command may not go there. It is shown the message."""


class Route(NamedTuple):
    addresses: Sequence[str]
    port: int
    upstream: bool = False  # Whether this leads to the user's own proxy.
    tls_name: str | None = None
    headers: Sequence[tuple[bytes, bytes]] = ()

    def connect(self) -> socket.socket:
        failure = OSError("the name has no address")
        for address in self.addresses:
            try:
                made = socket.create_connection((address, self.port), CONNECT_S)
            except OSError as error:
                failure = error
                continue
            if self.tls_name:
                import ssl

                return ssl.create_default_context().wrap_socket(made, server_hostname=self.tls_name)
            return made
        raise failure


def entry_for(destination: str, entries: Sequence[str]) -> Entry | None:
    """The kind of the strongest entry that allows a destination."""
    found: Entry | None = None
    for entry in entries:
        with suppress(ValueError):
            if entry == "*":
                found = "wildcard"
            elif entry.startswith("*."):
                if destination.endswith("." + hosts.destination(entry[2:])):
                    found = "wildcard"
            elif destination == hosts.destination(entry):
                with suppress(ValueError):
                    ipaddress.ip_address(hosts.name_of(destination).strip("[]"))
                    return "address"
                return "name"
    return found


def may_reach(entry: Entry, address: str) -> bool:
    """Whoever controls a name chooses its address, and cloud credentials are at link-local ones."""
    if entry == "wildcard":
        return hosts.is_public(address)
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        ip = hosts.ipv4_inside(ip) or ip
    return entry == "address" or not ip.is_link_local


def route_to(destination: str, port: int, scheme: str, entries: Sequence[str]) -> Route:
    """A name is looked up only if it is allowed, and once: what is checked is what is used."""
    if (entry := entry_for(destination, entries)) is None:
        raise Refused(f"it may reach only {', '.join(entries)}")
    name = hosts.name_of(destination).strip("[]")
    addresses = _addresses(name)
    if entry == "wildcard" and hosts.is_local(destination):
        raise Refused("a wildcard does not cover local names")
    for address in addresses:
        if not may_reach(entry, address):
            raise Refused(f"that leads to {address}, which has to be named itself")
    proxies = getproxies()
    if (upstream := proxies.get(scheme) or proxies.get("all")) and not proxy_bypass(destination):
        return _through(upstream)
    return Route(addresses, port)


def _addresses(name: str) -> list[str]:
    if name.endswith(".localhost"):  # RFC 6761. Not every resolver knows it.
        return ["127.0.0.1", "::1"]
    with suppress(socket.gaierror):  # An upstream proxy may know a name that this machine does not.
        return [str(each[4][0]) for each in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]
    return []


def _through(upstream: str) -> Route:
    url = urlsplit(upstream if "://" in upstream else f"http://{upstream}")
    tls, port = url.scheme == "https", None
    with suppress(ValueError):  # Its message could quote a password.
        port = url.port or (443 if tls else 80)
    if url.scheme not in ("http", "https") or not url.hostname or not port:
        raise OSError("the user's own proxy is not of the form http[s]://HOST[:PORT]")
    headers = []
    if url.username:
        login = unquote(f"{url.username}:{url.password or ''}").encode()
        headers.append((b"proxy-authorization", b"Basic " + base64.b64encode(login)))
    return Route([url.hostname], port, True, url.hostname if tls else None, headers)
