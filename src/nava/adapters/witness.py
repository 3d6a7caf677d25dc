"""The add-checkpoint call of C2SP tlog-witness."""

import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import closing
from threading import Timer
from typing import NamedTuple

import httpx2

from nava import __version__
from nava.adapters.line import Line, proxy_for
from nava.domain.errors import NavaError
from nava.domain.interrupt import Interrupt

TIMEOUT_S = 10.0  # For a whole request.
MAX_REPLY_BYTES = 128 * 1024  # Sixteen post-quantum signatures fit.
SHOWN_CHARS = 200

_HEADERS = {"user-agent": f"nava/{__version__}", "accept-encoding": "identity"}
_ADMIT = "Give its operator the key that `nava audit key` prints"
_ADVICE = {
    403: f"It does not trust this ledger's key. {_ADMIT}.",
    404: f"It does not know this ledger, or the address is wrong. {_ADMIT}.",
}


class Signed(NamedTuple):
    lines: bytes  # Not verified yet.


class Seen(NamedTuple):
    """The size of the last checkpoint that the witness cosigned, to prove from next time."""

    size: int


class Inconsistent:
    """The checkpoint does not extend the last one that the witness cosigned."""


def add_checkpoint(
    url: str, old_size: int, proof: Sequence[bytes], note: bytes
) -> Signed | Seen | Inconsistent:
    body = b"\n".join([b"old %d" % old_size, *map(b64encode, proof), b"", note])
    status, reply = _post(url, body)
    if status == 200:
        return Signed(reply)
    if status == 409 and re.fullmatch(rb"[0-9]{1,20}\n", reply) and int(reply) != old_size:
        return Seen(int(reply))
    # Version 1.0.0 of the protocol answers 409 to another root at the same size.
    if old_size and (status == 422 or (status == 409 and reply == b"%d\n" % old_size)):
        return Inconsistent()
    said = reply.decode(errors="replace").strip()[:SHOWN_CHARS]
    advice = _ADVICE.get(status, "Check its address in ledger.witnesses, or try again later.")
    raise NavaError(f"The witness {url} answered {status}{f' {said!r}' if said else ''}. {advice}")


def _post(url: str, body: bytes) -> tuple[int, bytes]:
    late = Interrupt()  # A read time-out alone would let a trickle go on for ever.
    line, timer = Line(late), Timer(TIMEOUT_S, late.request)
    extensions = {"timeout": httpx2.Timeout(TIMEOUT_S).as_dict(), "trace": line.trace}
    address = f"{url.rstrip('/').removesuffix('/add-checkpoint')}/add-checkpoint"
    too_slow = f"The witness {url} did not answer within {TIMEOUT_S:g} seconds. Try again later."
    reply = bytearray()
    timer.start()
    try:
        request = httpx2.Request(
            "POST", address, headers=_HEADERS, content=body, extensions=extensions
        )
        with (
            line.cuttable(),
            _transport(request.url) as transport,
            closing(transport.handle_request(request)) as response,
        ):
            for chunk in response.iter_raw():
                reply += chunk
                if len(reply) > MAX_REPLY_BYTES:
                    raise NavaError(f"The witness {url} sent more than {MAX_REPLY_BYTES} bytes.")
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        if late.requested or isinstance(error, httpx2.TimeoutException):
            raise NavaError(too_slow) from error
        cause = str(error)[:SHOWN_CHARS].rstrip(".") or type(error).__name__
        raise NavaError(
            f"Cannot reach the witness {url}: {cause}. Try again, or change ledger.witnesses."
        ) from error
    finally:
        timer.cancel()
    if late.requested:  # A cut looks like the end of a reply that gave no length.
        raise NavaError(too_slow)
    return response.status_code, bytes(reply)


def _transport(url: httpx2.URL) -> httpx2.HTTPTransport:
    """No client: cookies, .netrc and redirects are not wanted. Plain http needs no certificates."""
    proxy = proxy_for(url)
    try:
        return httpx2.HTTPTransport(verify=url.scheme == "https" or bool(proxy), proxy=proxy)
    except (ImportError, ValueError, httpx2.InvalidURL):
        # The cause may quote the proxy's password.
        raise ValueError("the proxy that the environment names cannot be used") from None
