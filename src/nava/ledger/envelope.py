"""An event's two stored halves: the envelope that is signed, and the payload that can be erased."""

import os
from binascii import a2b_hex
from typing import NamedTuple, TypedDict

from blake3 import blake3
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from nava.domain.errors import LedgerError
from nava.domain.events import CATALOGUE, Blank, Event, Record
from nava.ledger.note import encode64

SALT_BYTES = 32


class Envelope(TypedDict):
    position: int
    run: str
    agent: str
    number: int
    previous: str
    type: str
    version: int
    time: str
    digest: str


class Link(NamedTuple):
    """What a run's next envelope must say of its place in the run."""

    number: int = 0
    previous: str = ""

    def after(self, leaf: bytes) -> "Link":
        return tuple.__new__(Link, (self.number + 1, encode64(leaf)))  # Thrice as fast as Link().


def seal(record: Record, link: Link) -> tuple[bytes, bytes]:
    """The envelope and the payload of a record. Each is one line."""
    event = record.event
    payload = os.urandom(SALT_BYTES).hex().encode() + event.__pydantic_serializer__.to_json(event)
    envelope: Envelope = {
        "position": record.position,
        "run": record.run,
        "agent": record.agent,
        "number": link.number,
        "previous": link.previous,
        "type": event.kind[0],
        "version": event.kind[1],
        "time": record.time,
        "digest": digest(payload),
    }
    return to_json(envelope), payload


def digest(payload: bytes) -> str:
    """Keyed by the payload's salt, so that nobody can confirm a guess of an erased payload."""
    salt = a2b_hex(payload[: 2 * SALT_BYTES])
    return encode64(blake3(payload[2 * SALT_BYTES :], key=salt).digest())


def open_envelope(
    line: bytes, payload: bytes | None, position: int, run: str, link: Link
) -> Envelope:
    """Parse an envelope. Raises ValueError, with the reason, unless it fits all that is given.

    With no payload, the caller has to know that it may be absent.
    """
    try:
        envelope: Envelope = from_json(line)
        place = (envelope["position"], envelope["run"])
        follows = (envelope["number"], envelope["previous"]) == link
        claimed = envelope["digest"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError("the envelope is not readable") from error
    if envelope.keys() != Envelope.__required_keys__:
        raise ValueError("the envelope has the wrong fields")
    if place != (position, run):
        raise ValueError(f"the envelope belongs at position {place[0]}, in the run {place[1]!r}")
    if not follows:
        raise ValueError("the envelope does not follow the previous event of its run")
    try:
        intact = payload is None or digest(payload) == claimed
    except ValueError:
        intact = False
    if not intact:
        raise ValueError("the payload is missing or was changed")
    return envelope


def unseal(envelope: Envelope, payload: bytes | None) -> Record:
    place = envelope["position"], envelope["run"], envelope["agent"], envelope["time"]
    if payload is None:
        return Record(*place, Blank(was=envelope["type"]))
    try:
        event_type: type[Event] = CATALOGUE[envelope["type"], envelope["version"]]
        event = event_type.model_validate_json(payload[2 * SALT_BYTES :])
    except (KeyError, TypeError, ValidationError) as error:
        raise LedgerError(
            f"Event {envelope['position']} ({envelope['type']}, version {envelope['version']}) "
            "is unknown to this NAVA. If `nava audit verify` finds no damage, upgrade NAVA."
        ) from error
    return Record(*place, event)
