from base64 import b64decode, b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nava.ledger.proof import Proof, decode, encode

# From the example in c2sp.org/tlog-proof, which shortens its signatures so.
HASHES = [
    "gSKyXoYZUgZ6jduWYrkDOARinOMGJveXjgMkBTcdPlQ=",
    "B95lDa8R83lS8n0eG+o0buTxRKQTYFi//1U8anccXmA=",
]
NOTE = (
    "example.com/fancylog\n109482\nsFodV/vSp5O8n9a8QpW6PRY97tfOSW5bsc2Xl/EQi08=\n\n"
    "— example.com/fancylog hI2DJw[...]1roloI=\n"
).encode()
HEAD = f"c2sp.org/tlog-proof@v1\nextra YWdlLQ==\nindex 73894\n{HASHES[0]}\n{HASHES[1]}\n\n".encode()
EXAMPLE = HEAD + NOTE


def test_the_layout_is_the_specifications():
    proof = Proof(73894, [*map(b64decode, HASHES)], NOTE, b"age-")
    assert decode(EXAMPLE) == proof
    assert encode(proof) == EXAMPLE
    assert encode(Proof(0, [], NOTE)) == b"c2sp.org/tlog-proof@v1\nindex 0\n\n" + NOTE


@given(
    st.integers(0, 2**64 - 1),
    st.lists(st.binary(min_size=32, max_size=32), max_size=64),
    st.binary(),
)
def test_a_proof_comes_back_as_it_was(index, hashes, extra):
    proof = Proof(index, hashes, NOTE, extra)
    assert decode(encode(proof)) == proof


def test_no_changed_added_or_dropped_byte_gives_the_same_proof():
    accepted = 0
    for at in [*range(len(HEAD) + 1), len(EXAMPLE) - 1, len(EXAMPLE)]:
        for new in [b"", *(bytes([byte]) for byte in range(256))]:
            for rest in (EXAMPLE[at:], EXAMPLE[at + 1 :]):
                try:
                    proof = decode(changed := EXAMPLE[:at] + new + rest)
                except ValueError:
                    continue
                assert encode(proof) == changed
                accepted += 1
    assert accepted > 1000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (EXAMPLE, b"", "first line"),
        (b"@v1", b"@v2", "first line"),
        (b"\n", b"\r\n", "CRLF"),
        (b"YWdlLQ==", b"", "index line"),
        (b"YWdlLQ==", b"YWdlLR==", "extra line is not base64 in its standard form"),
        (b"YWdlLQ==", b"YWdlLQ", "extra line is not base64"),
        (b"73894", b"073894", "index line"),
        (b"73894", b"-1", "index line"),
        (b"73894", b"9" * 5000, "index line"),
        (HASHES[0].encode(), b64encode(bytes(31)), "32 bytes"),
        (HASHES[0].encode(), "\n".join([HASHES[0]] * 64).encode(), "more than 64"),
        (NOTE, b"", "whole signed checkpoint"),
        (NOTE, NOTE[:-1], "whole signed checkpoint"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_malformed_proof_is_refused_with_the_reason(old, new, message):
    with pytest.raises(ValueError, match=message):
        decode(EXAMPLE.replace(old, new))
