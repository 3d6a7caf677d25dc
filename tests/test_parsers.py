"""Whatever a parser is given, it reads it or refuses it in its own words."""

import random
from contextlib import suppress

import pytest

from nava.domain import globs, hosts
from nava.tools.walk import walk
from tests.parsers import ODD, PARSERS
from tests.rig import call, outputs

pytestmark = pytest.mark.filterwarnings("ignore:Possible")  # Of odd sets, such as [[a].


def varied(parser, count):
    chance = random.Random(count)
    for _ in range(count):
        pieces = parser.pieces
        for _ in range(chance.randint(1, 4)):
            at, new = chance.randint(0, len(pieces)), chance.choice([parser.pieces, ODD])
            pieces[at : at + chance.choice([0, 1, 1, 5])] = chance.choices(
                new, k=chance.randint(0, 2)
            )
        yield "".join(pieces)


@pytest.mark.parametrize("count", [15, pytest.param(150, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", PARSERS)
def test_a_sample_is_read_and_its_variations_are_read_or_refused(name, count):
    parser = PARSERS[name]
    parser.parse(parser.sample)
    for text in varied(parser, count // 5 if name == "table" else count):  # Each starts DuckDB.
        with suppress(*parser.refusal):
            parser.parse(text)


# Those that are long would outlast the test's time limit, if their cost were quadratic.
FOUND = [
    ("glob", "[z-a]"),
    ("glob", "*a" * 20 + "[b]"),
    ("glob", "**/a/" * 20 + "[b]"),
    ("settings", "policy: {deny: [{read: '[z-a]'}]}"),
    ("json_with_comments", "9" * 5000),
    ("hook_event", '{"file_path": "a", "command": "%s"}' % ("\\n" * 600_000)),
    ("chat_chunk", '{"usage": {"prompt_tokens": 1, "completion_tokens": 99999999999999999999}}'),
    ("retry_after", "9999999999 Oct 9 7:2"),
    ("web_text", "undefined a\0"),
    ("web_page", '<p style="font:%s">a' % ("1" * 300_000)),
]


@pytest.mark.parametrize(("name", "text"), FOUND, ids=lambda value: ascii(value[:20]))
def test_what_once_broke_one(name, text):
    with suppress(*PARSERS[name].refusal):
        PARSERS[name].parse(text)


@pytest.mark.parametrize("address", ["a.test..", "a.test\u3002"])
def test_no_ending_gives_a_host_a_second_name(address):
    with pytest.raises(ValueError, match="expected a host"):
        hosts.destination(address)


def test_many_stars_match_as_few_do(tmp_path):
    stars = "*a" * 20 + "[b]"
    assert globs.matcher(stars)("x/" + "a" * 200 + "b")
    (tmp_path / ".gitignore").write_text(stars)
    for ending in "bc":
        (tmp_path / ("a" * 200 + ending)).touch()
    assert list(walk(tmp_path, bool)) == [".gitignore", "a" * 200 + "c"]


def test_a_search_pattern_that_would_fill_the_memory_is_refused(rig):
    rig.put({"a": "2024-01-15 10.0.0.1"})
    usual = r"\d{4}-\d{2}-\d{2} (\d{1,3}\.){3}\d+"
    patterns = "((a{1000}){1000}){1000}", "(" * 30 + "a" + ")+" * 30, "(" * 900 + ")" * 900, usual
    said = outputs(rig.run([call("file_search", pattern=each) for each in patterns]))
    assert all("counts multiply" in each for each in said[:2]) and "not a valid" in said[2]
    assert said[3].startswith("a:1:")
