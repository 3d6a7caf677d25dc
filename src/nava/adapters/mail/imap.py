"""A mailbox on an IMAP server. Folders are opened read-only, and messages only peeked at."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from email.message import EmailMessage
from typing import NamedTuple

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError
from imapclient.imapclient import _literal

from nava.adapters.errand import Errand
from nava.adapters.mail import parsing
from nava.adapters.mail.lines import Server
from nava.domain.errors import ToolError
from nava.domain.mail import Login, Message, Query

MAX_MB = 50
MAX_HEAD_BYTES = 100_000

_HEAD = f"BODY.PEEK[HEADER.FIELDS ({' '.join(parsing.HEADERS)})]<0.{MAX_HEAD_BYTES}>"


class Head(NamedTuple):
    folder: str
    uid: int
    size: int
    arrived: datetime
    message: Message
    own: str  # Its Message-ID, if it has one.
    chain: list[str]  # Those of the messages that it answers, and then its own.


@contextmanager
def opened(login: Login, errand: Errand) -> Iterator["Mailbox"]:
    server = Server.at(login.account.imap or "")
    with server.explaining(OSError, IMAPClientError):
        client = IMAPClient(
            server.host,
            server.port,
            ssl=server.at_once,
            ssl_context=server.tls,
            timeout=errand.left_s(),
        )
        try:
            errand.watch(client.socket())
            if server.tls and not server.at_once:
                if not client.has_capability("STARTTLS"):
                    raise server.without_starttls()
                client.starttls(server.tls)
            _log_in(client, server, login)
            yield Mailbox(client, errand)
            with suppress(OSError, IMAPClientError):
                client.logout()
        finally:
            with suppress(OSError):
                client.shutdown()


def _log_in(client: IMAPClient, server: Server, login: Login) -> None:
    words = login.user + login.password
    try:
        if client.has_capability("AUTH=PLAIN"):
            client.plain_login(login.user, login.password)
        elif words.isascii() and words.isprintable():
            client.login(login.user, login.password)
        else:
            raise ToolError(f"{server.host} takes a name and a password only in plain ASCII.")
    except LoginError:
        raise server.refusing(login) from None


class Mailbox:
    def __init__(self, client: IMAPClient, errand: Errand) -> None:
        self.errand = errand
        self._client = client
        self._open = ""
        self._roles = {
            str(name): {flag.decode().lower() for flag in flags}
            for flags, _, name in client.list_folders()
        }

    def folders(self) -> list[str]:
        return sorted(name for name, flags in self._roles.items() if "\\noselect" not in flags)

    def special(self, role: str) -> str | None:
        found: str | None = self._client.find_special_folder(f"\\{role}".encode())
        return found

    def _select(self, folder: str) -> str:
        """Only a name that the server gave goes back to it."""
        known = self.folders()
        alike = [name for name in known if name.casefold() == folder.casefold()]
        if not alike:
            raise ToolError(f"There is no folder {folder!r}. There are: {', '.join(known[:100])}.")
        if (name := folder if folder in alike else alike[0]) != self._open:
            self._client.select_folder(name, readonly=True)
            self._open = name
        return name

    def search(self, query: Query) -> list[int]:
        criteria: list[object] = ["UNDELETED", "UNSEEN"] if query.unread else ["UNDELETED"]
        for key, day in (("SINCE", query.since), ("BEFORE", query.before)):
            criteria += [key, day] if day else []
        for key, text in query.texts:
            criteria += [key, _text(text)]
        return self._matching(query.folder, criteria)

    def naming(self, folder: str, ids: Sequence[str]) -> list[int]:
        """The messages that have one of these Message-IDs, or answer one that has."""
        keys = [("HEADER", name, _text(each)) for each in ids for name in parsing.THREADING]
        either = ["OR"] * (len(keys) - 1) + [word for key in keys for word in key]
        return self._matching(folder, ["UNDELETED", *either])

    def _matching(self, folder: str, criteria: list[object]) -> list[int]:
        self._select(folder)
        plain = all(each.isascii() for each in criteria if isinstance(each, bytes))
        return sorted(self._client.search(criteria, None if plain else "UTF-8"))

    def heads(self, folder: str, uids: Sequence[int]) -> list[Head]:
        folder, found = self._select(folder), []
        items = ["FLAGS", "RFC822.SIZE", "INTERNALDATE", _HEAD]
        for uid, data in self._client.fetch(uids, items).items():
            raw = next((data[key] for key in data if key.startswith(b"BODY[")), None)
            headers, own, chain = parsing.head(raw or b"")
            message = Message(f"{folder}:{uid}", headers, b"\\Seen" not in data[b"FLAGS"])
            size, arrived = data[b"RFC822.SIZE"], data[b"INTERNALDATE"] or datetime.min
            found.append(Head(folder, uid, size, arrived, message, own, chain))
        return found

    def head(self, message: str) -> Head:
        folder, _, uid = message.rpartition(":")
        if not (found := self.heads(folder, [int(uid)])):
            raise ToolError(f"There is no message {message}. It may have been moved: search again.")
        return found[0]

    def whole(self, head: Head) -> bytes:
        if head.size > MAX_MB * 10**6:
            raise ToolError(f"The message is larger than the limit of {MAX_MB} MB.")
        self._select(head.folder)
        data = self._client.fetch([head.uid], ["BODY.PEEK[]"]).get(head.uid, {})
        if not isinstance(raw := data.get(b"BODY[]"), bytes):
            raise ToolError("The message has just been moved or deleted.")
        return raw

    def keep_draft(self, message: EmailMessage) -> str:
        return self._keep(self._needed("Drafts"), message, ["\\Draft", "\\Seen"])

    def keep_sent(self, message: EmailMessage) -> str:
        """Unless the server keeps a copy by itself, as Gmail does."""
        folder, own = self._needed("Sent"), _text(message["Message-ID"])
        gmail = self._client.has_capability("X-GM-EXT-1")
        if gmail or self._matching(folder, ["HEADER", "Message-ID", own]):
            return folder
        return self._keep(folder, message, ["\\Seen"])

    def _needed(self, role: str) -> str:
        if not (folder := self.special(role)):
            raise ToolError(f"The account has no {role} folder.")
        return folder

    def _keep(self, folder: str, message: EmailMessage, flags: list[str]) -> str:
        data = message.as_bytes()
        self.errand.commit()
        try:
            self._client.append(folder, data, flags)
        except IMAPClientError as error:
            if not isinstance(error, IMAPClientAbortError):
                self.errand.refused()
            raise
        return folder


def _text(text: str) -> bytes:
    """The client quotes only some of what IMAP would read as syntax. A literal is only text."""
    if not text.isprintable():
        raise ToolError("A search cannot hold control characters.")
    data: bytes = text.encode()
    return data if data.isalnum() else _literal(data)
