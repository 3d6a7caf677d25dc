"""Making a message, and handing it to an SMTP server."""

import smtplib
from base64 import b64encode
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import deepcopy
from email.headerregistry import Address, AddressHeader
from email.message import EmailMessage
from email.policy import EmailPolicy
from email.utils import formataddr, formatdate, make_msgid

from nava.adapters.errand import Errand
from nava.adapters.mail.lines import Server
from nava.domain.accounts import MailSettings, mailbox
from nava.domain.errors import ToolError
from nava.domain.mail import Letter, Login

MAX_REFERENCES = 20


class _Policy(EmailPolicy):
    """The library's folding encodes a long Message-ID, and takes the quotes off a long name."""

    def fold_binary(self, name: str, value: str) -> bytes:
        if isinstance(value, AddressHeader):
            people = (formataddr((each.display_name, each.addr_spec)) for each in value.addresses)
            return (f"{name}: " + ",\r\n ".join(people) + "\r\n").encode()
        if name in ("References", "In-Reply-To", "Message-ID"):
            return (f"{name}: " + "\r\n ".join(value.split()) + "\r\n").encode()
        return super().fold_binary(name, value)


def composed(account: MailSettings, letter: Letter, earlier: Sequence[str]) -> EmailMessage:
    message = EmailMessage(_Policy(linesep="\r\n", cte_type="7bit"))
    sender = account.address or ""
    people = {"From": [sender], "To": letter.to, "Cc": letter.cc, "Bcc": letter.bcc}
    for header, each in people.items():
        if each:
            message[header] = [Address(name, addr_spec=at) for name, at in map(mailbox, each)]
    message["Subject"] = letter.subject
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=mailbox(sender)[1].rpartition("@")[2])
    if earlier := [each for each in earlier if "=?" not in each]:  # That would be decoded.
        message["In-Reply-To"] = earlier[-1]
        message["References"] = " ".join([earlier[0], *earlier[1:][-MAX_REFERENCES:]])
    message.set_content(letter.body)
    for name, media_type, data in letter.attachments:
        kind, _, subtype = media_type.partition("/")
        message.add_attachment(data, maintype=kind, subtype=subtype, filename=name)
    return message


def deliver(login: Login, letter: Letter, message: EmailMessage, errand: Errand) -> None:
    server, public = Server.at(login.account.smtp or ""), deepcopy(message)
    del public["Bcc"]
    data = public.as_bytes()
    recipients = dict.fromkeys(mailbox(each)[1] for each in (*letter.to, *letter.cc, *letter.bcc))
    with server.explaining(OSError), closing(_connected(server, errand)) as smtp:
        if smtp.sock:
            errand.watch(smtp.sock)
        _log_in(smtp, server, login)
        size = [f"SIZE={len(data)}"] if smtp.has_extn("size") else []
        _expect(smtp.mail(mailbox(login.account.address or "")[1], size), "the message")
        for recipient in recipients:
            _expect(smtp.rcpt(recipient), recipient)
        errand.commit()
        try:
            reply = smtp.data(data)
        except smtplib.SMTPDataError as error:
            reply = error.smtp_code, str(error.smtp_error).encode()
        if reply[0] >= 400:
            errand.refused()
        _expect(reply, "the message")
        with suppress(OSError):
            smtp.putcmd("quit")


def _connected(server: Server, errand: Errand) -> smtplib.SMTP:
    # The machine's own name would go into each message's headers.
    where = (server.host, server.port, "[127.0.0.1]")
    if server.at_once:
        return smtplib.SMTP_SSL(*where, timeout=errand.left_s(), context=server.tls)
    return smtplib.SMTP(*where, timeout=errand.left_s())


def _log_in(smtp: smtplib.SMTP, server: Server, login: Login) -> None:
    smtp.ehlo_or_helo_if_needed()
    if server.tls and not server.at_once:
        if not smtp.has_extn("starttls"):
            raise server.without_starttls()
        smtp.starttls(context=server.tls)
        smtp.ehlo()
    if not smtp.has_extn("auth"):  # A relay that knows its users by where they are.
        return
    try:
        if (words := f"\0{login.user}\0{login.password}").isascii():
            smtp.login(login.user, login.password)
        elif smtp.docmd("AUTH", f"PLAIN {b64encode(words.encode()).decode()}")[0] != 235:
            raise server.refusing(login)  # The library itself sends only ASCII.
    except smtplib.SMTPAuthenticationError:
        raise server.refusing(login) from None


def _expect(reply: tuple[int, bytes], what: str) -> None:
    if not 200 <= reply[0] < 300:
        said = " ".join(reply[1].decode(errors="replace").split())[:300].rstrip(".")
        raise ToolError(f"The server refused {what}: {reply[0]} {said}.")
