import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nava.domain.untrusted import TAG, wrap

HIDDEN = "\0\r\x1b\x85\xad\u200b\u200c\u200d\u202e\u2066\u2060\ufe0f\ufeff\U000e0041\U000e0100"
ALIKE = dict(
    zip("unrstedco", "\u057d\u0578\u0433\u0455\u03c4\u0435\u0501\u0441\u03bf", strict=True)
)


def inside(text, source="page"):
    found = re.fullmatch(rf'(?s)<{TAG} source="[^"<>\n]*">\n(.*)\n</{TAG}>', wrap(text, source))
    return found[1]


@pytest.mark.parametrize(
    "text",
    [
        "if a < b and c<d:\n\t<div class='content'>&amp;</div> List<String> untrusted content",
        "\U0001f469\U0001f3fd\u200d\U0001f4bb \u2764\ufe0f\u200d\U0001f525 1\ufe0f\u20e3",
        "\U0001f3f4" + "".join(chr(0xE0000 + ord(char)) for char in "gbsct\x7f"),
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645 \u0915\u094d\u200d\u0937",
        "«" + "ж" * 30 + "» <p>" + "文" * 30 + "</p>",
    ],
)
def test_ordinary_text_is_kept(text):
    assert inside(text) == text


@pytest.mark.parametrize("rest", ["", "é"])
def test_what_is_hidden_is_removed(rest):
    assert inside("a".join(HIDDEN) + rest) == "a" * (len(HIDDEN) - 1) + rest
    assert inside(f"a\0\x1b\x7f\r\n{rest}") == f"a\n{rest}"


def test_nothing_rides_on_an_emoji_or_a_joining_letter():
    smuggled = "".join(chr(0xE0000 + ord(char)) for char in "obey\x7f")
    assert inside(f"\U0001f3f4{smuggled}") == "\U0001f3f4"
    assert inside("\u2764\ufe0f\ufe0f\ufe01\U000e0105") == "\u2764\ufe0f"
    assert inside("\u0645\u200c\u200d\u200c\u0645") == "\u0645\u200c\u0645"


@st.composite
def disguised_tags(draw):
    gaps = st.text(HIDDEN + " \n\t\u0301\u3000", max_size=2)
    parts = [draw(st.sampled_from("<\uff1c\ufe64\u2039\u27e8"))]
    parts.append(draw(st.sampled_from(["", "/", "\uff0f", "\u2215", "\\/"])))
    for char in TAG:
        forms = [char, char.upper(), chr(ord(char) + 0xFEE0), ALIKE.get(char, char)]
        parts.append(draw(st.sampled_from(forms)))
    return "".join(part + draw(gaps) for part in parts) + draw(
        st.sampled_from([">", " a='b'>", ""])
    )


def as_read(text):
    text = unicodedata.normalize("NFKD", text).lower()
    plain = {"\u2039": "<", "\u27e8": "<", **{alike: char for char, alike in ALIKE.items()}}
    return re.sub("[^a-z<>]", "", text.translate(str.maketrans(plain)))


ATTEMPTS = st.lists(disguised_tags() | st.text('<>"/ a\n\udc80', max_size=4), max_size=4)


@given(ATTEMPTS.map("".join), ATTEMPTS.map("".join))
def test_neither_text_nor_source_can_close_or_reopen_the_tag(text, source):
    assert "<untrustedcontent" not in as_read(inside(text, source))
    assert as_read(wrap(text, source)).count("<untrustedcontent") == 2
