"""Destinations: a host in lower case, with its port unless that is 80 or 443."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

_NAME = re.compile(r"[a-z0-9_]([a-z0-9_.-]{0,252})")
_IN_TEXT = re.compile(
    r"https?://[^\s/?#<>\"'`)]+|(?<![\w@./-])(?:localhost|[\w-]{1,63}(?:\.[\w-]{1,63})+)(?::\d+)?"
)
_NAT64 = bytes.fromhex("0064ff9b") + bytes(8)  # 64:ff9b::/96
# A word such as setup.py names a file, although someone could register it as a domain.
_FILE_ENDINGS = "ac am as cc cl cs in java md mk ml mm mov pl pm ps py rs sh so tf zip".split()


def destination(address: str) -> str:
    """Of a URL, or of HOST[:PORT]. Raises ValueError for anything else."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    host, port = (parts.hostname or "").removesuffix("."), parts.port
    if "@" in parts.netloc or not address.isprintable() or "\\" in parts.netloc:
        raise ValueError("an address cannot hold a user's name, a password or odd characters")
    if ":" in host:
        host = f"[{ipaddress.IPv6Address(host)}]"
    elif not _NAME.fullmatch(host := host.encode("idna").decode()) or host.endswith("."):
        raise ValueError("expected a host such as example.org")
    return host if port in (None, 80, 443) else f"{host}:{port}"


def name_of(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def covered(host: str, patterns: Iterable[str]) -> bool:
    """A pattern may hold `*`. Without a port it covers every port."""
    patterns = (pattern.lower().replace("[", "[[]") for pattern in patterns)
    return any(fnmatchcase(host, each) or fnmatchcase(name_of(host), each) for each in patterns)


def is_local(host: str) -> bool:
    """Whether the name alone shows that it is on this machine or its private network."""
    name = name_of(host).strip("[]")
    with suppress(ValueError):
        return not ipaddress.ip_address(name).is_global
    return "." not in name or name.endswith((".localhost", ".local", ".internal"))


def is_loopback(host: str) -> bool:
    """Servers announce themselves at 0.0.0.0 too, which leads to this machine."""
    name = name_of(host).strip("[]")
    with suppress(ValueError):
        address = ipaddress.ip_address(name)
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified
    return f".{name}".endswith(".localhost")


def ipv4_inside(address: ipaddress.IPv6Address) -> ipaddress.IPv4Address | None:
    """Where an address really leads, if it only wraps one of IPv4."""
    translated = address.packed.startswith(_NAT64)
    inner = ipaddress.IPv4Address(address.packed[-4:]) if translated else None
    return address.ipv4_mapped or address.sixtofour or inner


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if inner := ipv4_inside(address):
            return is_public(str(inner))
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def named_in(text: str) -> set[str]:
    """The destinations that a person's words name, each with and without `www.`."""
    found = set()
    for address in _IN_TEXT.findall(text):
        if "://" not in address and address.rpartition(".")[2].lower() in _FILE_ENDINGS:
            continue
        with suppress(ValueError):
            bare = destination(address.rstrip(".,;:!")).removeprefix("www.")
            found |= {bare, f"www.{bare}"}
    return found
