"""Where the secret values are in a secret file.

No parser gives offsets for all these formats, nor takes a file that is half edited. So this looks
for what they share: a name, `=` or `:`, and a value. Commented-out lines count too.
"""

import re
from collections.abc import Iterator

from nava.domain.secrets.judging import is_reference, is_secret, is_secret_name, looks_random
from nava.domain.secrets.spans import Span, blanked, compiled

_NAME = r"""(?<![\w.-])([\w.-]{1,100}+)(?:\\?["'])?[ \t]*+(:?=|:(?!//))[ \t]*+"""
_LINE_LEAD = r"[\ufeff \t#;-]*(?:(?:export|set|declare -x|readonly)[ \t]+|//\S*:)?"
_QUOTED = r"""(?sx)
    (?: "{3}((?:(?!"{3}).)*+)"{3} | '{3}((?:(?!'{3}).)*+)'{3}
      | "((?:[^"\\]|\\.)*+)" | \$?'((?:'\\''|''|[^'])*+)'
      | `([^`]*+)` | \\"([^"\\]*+)\\" ) (?=[\s,;)}\]]|$)
"""
_REST_OF_LINE = r"((?:\\\r?\n|\S|[ \t]++(?=[^\s#]))*+)"
_IN_LINE = r"""([^\s,;&}\]"']*+)"""
_YAML_TAGS = r"(?:[!&]!?[\w-]{1,40} (?=[^\s#]))*+"
_BLOCK_START = r"(?:[|>][+\d-]{0,2})?[ \t]*+(?:(?<=[ \t])#[^\n]{0,500}+)?\r?\n"
_HEREDOC = r"(?s)<<-?(\w{1,20})\r?\n\s*+(.*?)(?:\r?\n[ \t]*+\1\b|\Z)"
_LIST = r"""\[((?:\s*+(?:"[^"\n]*+"|'[^'\n]*+'|[\w+/=.-]++)\s*+,?)*+)\s*+\](?![^\s,}])"""
_ITEM = r""""([^"\n]*)"|'([^'\n]*)'|([\w+/=.-]+)"""
# A generated password, whose symbols cut it into words too short to judge.
_SYMBOLS = r"""["']?(?=[^\s"'/]{0,200}(?:[!#%^*]|\$[^{(]))([^\s"'/]{16,200}+)(?![^\s"'])"""
_NETRC = r"""(?<!\S)(?:password|account)\s+(?:"((?:[^"\\\n]|\\.)*+)"|(\S+))"""
_PGPASS = r"(?m)^(?:(?:[^:\\\n]|\\.)*+:){4}([^\r\n]+)"
# Looser than in other text: here a password may hold `/` and may be the word "password".
_URL_PASSWORD = r"""://[^\s/:"']{0,128}+:(?!\d+[/?])((?:(?!://)[^\s"]){1,256})@(?=[\w\[$-])"""
_PUBLIC = r"""(?xm)
    -----BEGIN\ (?![A-Z0-9 ]{0,20}PRIVATE)[A-Z0-9 ]{0,20}(?:CERTIFICATE|PUBLIC|PARAM|CRL)[^-]*+
    -----[^-]*+
  | (?i:publi\w{1,8}key|commit|sha\d*|digest|checksum|host|client_?id)"?\ ?[=:]\ ?[^\s,;]*+
  | ://[\w.-]++(?![^\s/]{0,256}@)
"""
_TOKEN = r"\\[nr]|(://[^\s\"']*+|\0[/:?][^\s\"']*+)|([\w+/-]{16,}+=*)"


def secret_values(path: str, text: str) -> Iterator[tuple[Span, str]]:
    """Each value's place, and the text that leads up to it if that names it."""
    file = path.rpartition("/")[2].lower()
    if "netrc" in file or "pgpass" in file:
        for found in compiled(_NETRC if "netrc" in file else _PGPASS).finditer(text):
            start, end = _value(found)
            yield (start, end, "PASSWORD"), text[found.start() : start]
    elif file.endswith((".key", ".secret", "-token")) and (
        whole := compiled(r"\ufeff?\s*+([^\s=]++=*+)\s*+").fullmatch(text)
    ):
        yield (*whole.span(1), file), ""
    else:
        yield from _assigned(text)
    yield from ((span, "") for span in url_passwords(text))
    yield from ((span, "") for span in _random_words(text))


def url_passwords(text: str) -> Iterator[Span]:
    if "://" in text:
        for found in compiled(_URL_PASSWORD).finditer(text):
            if not is_reference(found[1]):
                yield *found.span(1), "URL_PASSWORD"


def _value(found: re.Match[str]) -> tuple[int, int]:
    return found.span(found.lastindex or 0)


def _assigned(text: str) -> Iterator[tuple[Span, str]]:
    at = 0
    while found := compiled(_NAME).search(text, at):
        name, at = found[1], found.end()
        lead = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
        starts_line = bool(compiled(_LINE_LEAD).fullmatch(lead))
        if is_secret_name(name):
            for start, end in _values(text, at, len(lead), starts_line):
                value, at = text[start:end], max(at, end)
                is_prose = "#" in lead and found[2] == ":" and " " in value
                if is_secret(name, value) and not is_prose:
                    before = text[found.start() : start] if start - found.end() < 4 else ""
                    yield (start, end, name), before
        elif starts_line and (odd := compiled(_SYMBOLS).match(text, at)) and looks_random(odd[1]):
            yield (*odd.span(1), name), ""


def _values(text: str, at: int, depth: int, starts_line: bool) -> Iterator[tuple[int, int]]:
    if text[at - 2 : at] == ": " and (tags := compiled(_YAML_TAGS).match(text, at)):
        at = tags.end()
    if found := compiled(_QUOTED).match(text, at) or compiled(_HEREDOC).match(text, at):
        yield _value(found)
    elif found := compiled(_LIST).match(text, at):
        yield from map(_value, compiled(_ITEM).finditer(text, *found.span(1)))
    elif found := compiled(_BLOCK_START).match(text, at):
        if starts_line:
            yield from _indented(text, found.end(), depth, is_text=text[at] in "|>")
    elif compiled(r"[{\[]\s|\{[\"'}]|\{\w+:").match(text, at):
        return  # A table, whose own names decide.
    elif found := compiled(_REST_OF_LINE if starts_line else _IN_LINE).match(text, at):
        yield _value(found)


def _indented(text: str, at: int, depth: int, *, is_text: bool) -> Iterator[tuple[int, int]]:
    """The lines of a block of text, or the items of a list, below their name."""
    while line := compiled(r"(?:[ \t\r]*+\n)*+([ \t]*+)(- ++)?([^\r\n]++)").match(text, at):
        if len(line[1]) + bool(line[2]) <= depth:
            return
        if not is_text and compiled(r"""#|["']?[\w.-]++["']?(?::(?!\S)| *=[^=])""").match(line[3]):
            return
        quoted = None if is_text else compiled(_QUOTED).match(text, *line.span(3))
        yield _value(quoted or line)
        at = line.end()


def _random_words(text: str) -> Iterator[Span]:
    text = blanked(text, ((*found.span(), "") for found in compiled(_PUBLIC).finditer(text)))
    for found in compiled(_TOKEN).finditer(text):
        if found[1]:  # In a URL, each part is judged alone.
            words = list(compiled(r"[\w-]{16,}").finditer(text, *found.span()))
        else:
            words = [found] if found[2] else []
        yield from ((*word.span(), "SECRET") for word in words if looks_random(word[0]))
