"""Made-up secrets, and the places where one must never turn up."""

import base64
import hashlib

from zstandard import ZstdDecompressor


def plain(seed):
    """A value whose shape does not give it away."""
    return "q" + base64.b32encode(hashlib.sha256(seed.encode()).digest()).decode().lower()[:23]


def shaped(seed):
    return "gh" + "p_" + (plain(seed) + plain(seed * 2).upper())[:36]


def payloads(rig):
    with rig.nava() as nava:
        return "\n".join(record.event.model_dump_json() for record, _ in nava.log())


def stored(rig):
    """All that can be read in NAVA's folder without a key."""
    found = [path.read_bytes() for path in rig.home.rglob("*") if path.is_file()]
    for pack, start, length, data in rig.sql("SELECT pack, start, length, data FROM content"):
        packed = data or next(rig.home.rglob(pack)).read_bytes()[start : start + length]
        if not packed.startswith(b"\0"):
            found.append(ZstdDecompressor().decompressobj().decompress(packed))
    return b"\n".join(found).decode(errors="replace") + payloads(rig)


def leaked(text, *values):
    return [value for value in values if value in text]
