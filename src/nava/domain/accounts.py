"""The services that the user's settings name: web search, arXiv, GitHub and mail."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, field_validator, model_validator

from nava.domain import hosts
from nava.domain.value import Value

BRAVE = "https://api.search.brave.com/res/v1"
ARXIV = "https://export.arxiv.org"
GITHUB = "https://api.github.com"

MAIL_PORTS = {"imaps": 993, "imap": 143, "smtps": 465, "smtp": 587}
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"


def _is_base(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s?#]+", url):
        raise ValueError("expected an address such as https://example.org/api, with no query")
    hosts.destination(url)
    return url.rstrip("/")


def _is_secret_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,127}", name):  # Capitals, so no key passes for one.
        raise ValueError("expected the name, in capitals, of a secret: see `nava secret set`")
    return name


Base = Annotated[str, AfterValidator(_is_base)]
VaultName = Annotated[str, AfterValidator(_is_secret_name)]


def on_this_machine(url: str) -> bool:
    """Surely so: a name under .localhost may be looked up like any other."""
    host = hosts.destination(url)
    return hosts.is_loopback(host) and not hosts.name_of(host).endswith(".localhost")


def check_safe(url: str | None, secret: str | None) -> None:
    if url and secret and url.lower().startswith("http:") and not on_this_machine(url):
        raise ValueError("a secret is sent only over https, or to this machine")


def mailbox(text: str) -> tuple[str, str]:
    """The name and the address in `NAME <ADDRESS>` or `ADDRESS`. Raises ValueError."""
    found = re.fullmatch(
        rf"(?:([^<>]{{0,150}})<)?({_ATOM}(?:\.{_ATOM})*)@([^\s<>@,;]+)(?(1)>)", text.strip()
    )
    try:
        domain = found[3].encode("idna").decode() if found else ""
    except UnicodeError:
        domain = ""
    if not (found and re.fullmatch(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", domain)):
        raise ValueError("expected one address, as name@example.org or Name <name@example.org>")
    name, address = (found[1] or "").strip().strip('"'), f"{found[2]}@{domain}"
    if not name.isprintable() or "=?" in text or name.count("@") > (name == address):
        raise ValueError("a name cannot hold a line break, an encoded word or another address")
    return name, address


class SearchSettings(Value):
    provider: Literal["brave", "searxng"] | None = None
    url: Base | None = None
    secret: VaultName | None = None

    @property
    def key(self) -> str | None:
        return self.secret or ("BRAVE_API_KEY" if self.provider == "brave" else None)

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        check_safe(self.url, self.key)
        return self


class ApiSettings(Value):
    url: Base | None = None


class GitHubSettings(ApiSettings):
    secret: VaultName | None = None  # Without one, only what is public can be read.

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        check_safe(self.url, self.secret)
        return self


class MailSettings(Value):
    address: str | None = None
    imap: str | None = None
    smtp: str | None = None
    user: str | None = None  # The address, if it is not given.
    secret: VaultName = "MAIL_PASSWORD"

    @field_validator("address")
    @classmethod
    def _is_address(cls, address: str | None) -> str | None:
        if address is not None:
            mailbox(address)
        return address

    @field_validator("imap")
    @classmethod
    def _is_imap(cls, url: str | None) -> str | None:
        return url and _mail_server(url, "imap")

    @field_validator("smtp")
    @classmethod
    def _is_smtp(cls, url: str | None) -> str | None:
        return url and _mail_server(url, "smtp")


def _mail_server(url: str, protocol: str) -> str:
    """With its scheme and its port. Left out, each follows from the other."""
    parts = urlsplit(url if "://" in url else f"//{url}")
    upgraded = parts.port in (25, 143, 587)
    scheme = parts.scheme or (protocol if upgraded else f"{protocol}s")
    if scheme not in (protocol, f"{protocol}s") or parts.path.strip("/") or parts.query:
        raise ValueError(f"expected {protocol}s://HOST, or {protocol}://HOST for STARTTLS")
    host = hosts.name_of(hosts.destination(url))
    return f"{scheme}://{host}:{parts.port or MAIL_PORTS[scheme]}"
