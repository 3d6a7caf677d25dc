"""The bodies of the mail tools."""

import mimetypes
import re
from collections.abc import Iterator
from pathlib import PurePath

from nava.domain.accounts import MailSettings
from nava.domain.errors import ToolError
from nava.domain.mail import MAIL, Attachment, Letter, Login, Message, Query
from nava.domain.tool import Output, ToolContext
from nava.domain.words import counted, shortened
from nava.tools.mail import MailSearch, Writing
from nava.tools.text import read_to_send
from nava.tools.web.asking import indented, once
from nava.tools.web.saving import save

PER_PAGE = 20
MAX_FOLDERS = 100
MAX_ATTACHED_MB = 25
TIMEOUT_S = 120
SET_UP = (
    "Mail is not set up for this. The user can put `mail: {address: ADDRESS, imap: HOST, smtp: "
    "HOST}` in nava.yaml, and run `nava secret set MAIL_PASSWORD`."
)


class Desk:
    def __init__(self, context: ToolContext, account: MailSettings) -> None:
        if not context.leased:
            raise ToolError(SET_UP)
        self._context = context
        self._mail = context.service(MAIL)
        timeout_s = min(TIMEOUT_S, context.time_left_s())
        self._login = Login(account, context.leased[account.secret], timeout_s)

    def search(self, call: MailSearch) -> Output:
        words = (word.strip('"') for word in re.findall(r'"[^"]+"|\S+', call.text or ""))
        texts = [*(("TEXT", word) for word in words), ("FROM", call.sender)]
        texts += [("TO", call.recipient), ("SUBJECT", call.subject)]
        given = [(key, text) for key, text in texts if text]
        query = Query(call.folder, given, call.since, call.before, call.unread)
        start = (call.page - 1) * PER_PAGE
        messages, total, folders = self._mail.search(self._login, query, start, PER_PAGE)
        end = start + len(messages)
        none = f"Nothing was found in {call.folder}" + " on this page" * bool(total) + "."
        parts = [f"Messages {start + 1} to {end} of {total:,}." if messages else none]
        parts += ("\n".join(_head(message, brief=True)) for message in messages)
        if end < total:
            parts.append(f"For more, ask for page {call.page + 1}.")
        return Output("\n\n".join([*parts, f"Folders: {', '.join(folders[:MAX_FOLDERS])}"]))

    def read(self, message: str) -> Output:
        messages, total, _ = self._mail.thread(self._login, message)
        part = f" {len(messages)} are shown." * (len(messages) < total)
        opening = f"The thread has {counted(total, 'message')}.{part}"
        return Output("\n\n".join([opening, *map(_whole, messages)]))

    def save(self, message: str, number: int, path: str) -> Output:
        def get() -> bytes:
            attachments = self._mail.attachments(self._login, message)
            if number > len(attachments):
                raise ToolError(f"{message} has {counted(len(attachments), 'attachment')}.")
            return attachments[number - 1].data

        return save(self._context, path, get)

    def draft(self, call: Writing) -> Output:
        return once(lambda: f"The draft is in {self._mail.draft(self._login, self._letter(call))}.")

    def send(self, call: Writing) -> Output:
        def act() -> str:
            copy = self._mail.send(self._login, self._letter(call))
            return f"Sent to {', '.join(call.addresses)}. {copy}"

        return once(act)

    def _letter(self, call: Writing) -> Letter:
        files = []
        for name in call.attachments:
            files.append(self._attachment(name))
            if sum(len(each.data) for each in files) > MAX_ATTACHED_MB * 10**6:
                raise ToolError(f"The attachments are past the limit of {MAX_ATTACHED_MB} MB.")
        return Letter(call.to, call.cc, call.bcc, call.subject, call.body, files, call.in_reply_to)

    def _attachment(self, name: str) -> Attachment:
        data = read_to_send(self._context, name, MAX_ATTACHED_MB)
        kind, packed = mimetypes.guess_type(name)
        if packed or not kind or kind.startswith(("message/", "multipart/")):
            kind = "application/octet-stream"  # Those may not be sent in base64.
        return Attachment(PurePath(name).name, kind, data)


def _head(message: Message, *, brief: bool = False) -> Iterator[str]:
    yield f"Message {message.id}" + " (unread)" * message.unread
    for name, value in message.headers.items():
        start = shortened(value, 200) if brief else value
        yield f"{name}: {start}" + "…" * (start != value)


def _whole(message: Message) -> str:
    attached = (
        f"Attachment {number}: {name or 'no name'} ({kind}, {len(data):,} bytes)"
        for number, (name, kind, data) in enumerate(message.attachments, 1)
    )
    return "\n".join([*_head(message), *attached, indented(message.text)])
