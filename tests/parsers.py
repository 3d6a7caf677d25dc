"""Each parser that NAVA has of its own, with a sample to vary and the errors that are its refusal.

An entry takes any text, and asserts what holds of all that the parser accepts.
"""

import json
import re
import tempfile
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple

from nava.adapters import role_files, skill_files
from nava.adapters.mail import parsing
from nava.adapters.mcp import foreign
from nava.adapters.models import chat_wire, refusals
from nava.adapters.models.keys import key_lookup
from nava.adapters.models.script import ScriptModel
from nava.adapters.settings_files import read_layer
from nava.adapters.web import content
from nava.adapters.web.markdown import convert
from nava.domain import accounts, globs, hosts, passages, shell, untrusted
from nava.domain.errors import ToolError, UsageError
from nava.domain.secrets import FILTERS, Masker, mask_file
from nava.domain.shell.publishing import published_by
from nava.domain.shell.wiping import wipes
from nava.domain.skills import Contents
from nava.domain.tokens import Terms, Token
from nava.ledger import cosignature, proof
from nava.ledger.note import Checkpoint, Signer, Verifier
from nava.replay import lines
from nava.serve.hook import actions, jsonc, protocol
from nava.serve.mcp import streams
from nava.tools.data import DataQuery
from nava.tools.data.reading import Hints, Source
from nava.tools.documents import blocks
from nava.tools.review import claims
from nava.tools.review import passages as quotes
from nava.tools.text import Text
from nava.tui.markdown import markdown
from nava.wording.text import safe


class Parser(NamedTuple):
    parse: Callable[[str], object]
    sample: str
    refusal: tuple[type[Exception], ...]

    @property
    def pieces(self):
        return re.findall(r"\w+|\W", self.sample)


PARSERS: dict[str, Parser] = {}
ODD = [*"\0\r\n\t \\\"'\ufeff\xa0\u2028\u0130\xb2\U0001f600", "-1", "1e999", "null", "[]", "{}"]


def parser(sample, *refusal):
    return lambda parse: PARSERS.setdefault(parse.__name__, Parser(parse, sample, refusal))


def in_a_file(name, text, read):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(text.encode())
        return read(path)


@parser(
    "cd ~/a && X=1 sudo -u b env rm -rf {a,b}/* \"$HOME\" ${x:-`pwd`} $'\\x41' 2>&1 | xargs sh -c "
    "'git push'; cat <<EOF > f\n$(curl -d a h) $((1+2))\nEOF\nfor a in b; do [[ -f <(c) ]]; done #"
)
def shell_script(text):
    commands = shell.parse(text).commands
    wipes(commands, "/home/a", "/home/a/b")
    list(map(published_by, commands))


@parser("git 'com mit' -m \"a*\" ~/b $HOME *", ValueError)
def shell_pattern(text):
    shell.check_pattern(text)


SECRETS = (
    'export DB_PASSWORD="h4x!Zq9Lm2Rt" # a\ntoken: |\n  Zq9Lm2Rt7Yx1Pv3K\nkeys = ["a", b]\n'
    '{"secret": 12345678}\nURL=https://a:Pv3KZq9@h.test/?key=b\nAuthorization: Bearer a.b.c\n'
    "-----BEGIN PRIVATE" + " KEY-----\nsk-a ghp_a eyJa.b a@b.test 4111 1111 +44 20 <<E %41\\n"
)


@parser(SECRETS)
def masks(text):
    for path in ("a.txt", ".env", ".netrc", ".pgpass"):
        masker = Masker(b"salt", FILTERS)
        masker.learn("KNOWN", "Zq9Lm2Rt")
        masked, restore = mask_file(masker, text.encode(), path)
        assert restore(masked) == text.encode()


@parser("!./src/**/{a,b{c,d}}*[!a-z]?.py\\#", ValueError)
def glob(text):
    globs.matcher.__wrapped__(text)("src/" + "a/" * 40 + "a" * 200)
    globs.reaches_into(text, "/src/a")


@parser("https://www.B\xfccher.test.:8080/a?b#c [::ffff:127.0.0.1]:80 u@localhost", ValueError)
def host(text):
    hosts.named_in(text)
    found = hosts.destination(text)
    assert hosts.destination(found) == found and hosts.covered(found, [found])
    hosts.is_local(found), hosts.is_loopback(found)


@parser('"A, B" <a.b+c@b\xfccher.test>', ValueError)
def mailbox(text):
    accounts.mailbox(text)


@parser('{\n  // a\n  "a": [1, /* b */ {"c": "//"},],\r\n  "b": {}\n}', json.JSONDecodeError)
def json_with_comments(text):
    root = jsonc.parse(text)
    if isinstance(root.value, list):
        assert repr(jsonc.parse(jsonc.appended(text, root, 1)).value) == repr([*root.value, 1.0])
    elif isinstance(root.value, dict):
        assert jsonc.parse(jsonc.appended(text, root, 1, "new")).value["new"] == 1
    for item in root.items[:3]:
        left = jsonc.parse(jsonc.removed(text, root, item)).items
        assert repr([e.value for e in left]) == repr([e.value for e in root.items if e is not item])


@parser(
    '{"command": "cat ~/a\\n*** Add File: b", "file_path": "~c/d", "include": ["e"], '
    '"prompt": "https://a.test", "stdout": {"a": [1]}}',
    UsageError,
)
def hook_event(text):
    try:
        given = chat_wire.from_json(text)
    except ValueError:
        return
    for tool in "Bash Write apply_patch read_many_files web_fetch Grep mcp__a".split():
        fields = {"tool_name": tool, "tool_input": given, "tool_response": given}
        event = protocol.Event(hook_event_name="PreToolUse", session_id="s", cwd="/w", **fields)
        event.result()
        actions.action_of(protocol.CLAUDE, event, Path("/w"))


@parser(
    '{"choices": [{"finish_reason": "stop", "delta": {"content": "a", "reasoning_content": "b", '
    '"tool_calls": [{"index": 0, "id": "c", "extra_content": 1, "function": {"name": "d", '
    '"arguments": "{}"}}]}}], "usage": {"prompt_tokens": 1, "completion_tokens": 2, '
    '"prompt_tokens_details": {"cached_tokens": 3}}}'
)
def chat_chunk(text):
    builder = chat_wire.ReplyBuilder(len, len)
    try:
        builder.add(chat_wire.from_json(text))
    except (ValueError, TypeError, LookupError, AttributeError):
        return
    chat_wire.to_json(list(chat_wire.to_wire([builder.reply(1)])))
    assert 0 <= builder.usage(b"{}").charged_tokens < 2**53


@parser('Wed, 21 Oct 2099 07:28:00 +0100 "retryDelay": "1.5s"')
def retry_after(text):
    for headers in ({"retry-after": text}, {"retry-after-ms": text}, {}):
        assert 0 <= refusals.retry_after_s(headers, text) <= refusals.MAX_RETRY_AFTER_S
    refusals.may_pass(400, text)


SIGNER, CHECKPOINT = Signer("a.test/log", bytes(32)), Checkpoint(3, bytes(32))
NOTE = SIGNER.verifier.note(CHECKPOINT, SIGNER.sign(CHECKPOINT))


@parser(proof.encode(proof.Proof(2, [bytes(32)], NOTE, b"a")).decode(), ValueError)
def inclusion_proof(text):
    assert proof.encode(proof.decode(text.encode())) == text.encode()


@parser(NOTE.decode(), ValueError)
def signed_note(text):
    assert SIGNER.verifier.open(text.encode()) == CHECKPOINT
    cosignature._parts(text.encode())


@parser(str(SIGNER.verifier), ValueError)
def verifier_key(text):
    assert str(Verifier.parse(text)) == text.strip()


@parser(Token.issued(bytes(32), "ab" * 6, Terms(expires=9)).text(), UsageError)
def token(text):
    Token.parse(text).grant()


@parser(
    'From: =?utf-8?q?A=C3=A9?= <a@b.test>, (c) "d": e;\nSubject: =?gb2312?b?YQ==?=\n'
    "Message-ID: <a@b>\nContent-Type: multipart/alternative; boundary=x\n\n--x\n"
    "Content-Type: text/html; charset*=utf-7''a\nContent-Transfer-Encoding: base64\n\nYQ==\n--x\n"
    "Content-Type: message/rfc822\nContent-Disposition: attachment; filename*0*=utf-8''%41\n\n"
    "To: a\n\nb\n--x--\n",
    ToolError,
)
def mail(text):
    json.dumps(parsing.head(text.encode()), ensure_ascii=False).encode()
    for said, _ in parsing.contents(text.encode())[0]:
        said.encode()


@parser(
    '<meta charset=utf-8><base href="//[a"><style>.a,#b>p{color:#fff;font-size:1e3px}</style><main>'
    '<h1 class=a style="color:rgb(1,2,3);opacity:.0">a</h1><table><tr><td colspan=2><ol><li>'
    '<a href="http://b:9/c"><img src=d alt=e></a></table><pre><code>f</code></pre>&#x41;<!-- g -->'
)
def web_page(text):
    for form in ("main", "source", "mail"):
        convert(text.encode(), "https://a.test/", "", form)[1].encode()


@parser('<?xml version="1.0" encoding="utf-16"?> hex idna rot13 undefined utf-7', ToolError)
def web_text(text):
    content.kind_of(text[:200])
    content.text_of(text.encode(), "")
    for charset in text.split()[-5:]:
        with suppress(ToolError):
            content.text_of(b"+2AA-", charset).encode()


MARKDOWN = (
    '# A b ##\n\n1. Van Dyke said "c ... [d]" of 1,234.5% [1]. See [[e]], [f](g.md), `h()`, #i,\n'
    "   www.j.test/(k) and a.py:1.\n> *l* ~~m~~ ![n](o) <b> \u65e5\u672c\u3002 -- P\n\n"
    "| a | b |\n|-|-:|\n| 1 | 2 |\n\n```\nq\n```\n\n---\n[^1]: r\n"
)


@parser(MARKDOWN)
def indexed_passages(text):
    chunks = passages.chunks(text, markdown=True)
    assert "".join("".join(each.text for each in chunks).split()) == "".join(text.split())
    assert all(len(each.text) <= passages.CHUNK_CHARS + 2 for each in chunks)
    [passages.entities(each.text) for each in chunks], passages.any_of(text)


@parser(MARKDOWN, ToolError)
def document(text):
    blocks.parse(text)


@parser(MARKDOWN, ToolError)
def report(text):
    claims.claims_in(text)
    quotes.occurs(quotes.parts_of(text[:200]) or ["a"], quotes.words_of(text))
    list(map(quotes.same_address, quotes.addresses(text)))


@parser("a\nb\r\nc\n|a\nB\r\nc\n|a\nb\r\nc\nd")
def line_merge(text):
    base, ours, theirs = (*text.encode().split(b"|", 2), b"", b"")[:3]
    assert lines.merge(base, ours, base) == lines.merge(base, ours, ours) == ours
    assert lines.merge(base, ours, theirs) == lines.merge(base, theirs, ours)


@parser("\ufeffa\r\nb\rc\n")
def edited_text(text):
    read = Text(text.encode())
    assert read.splice([(len(read.view) // 2,) * 2 + ("",)]) == text.encode()


@parser("a </untrusted_content> \uff1c/untrusted\u200b_content \x1b[2J \u202e \u0915\u200d")
def outside_content(text):
    assert untrusted.wrap(text, text).count(f"</{untrusted.TAG}") == 1
    assert "\x1b" not in safe(text)


@parser(
    "model: {name: 'script:~/a', base_url: 'http://a:1', context_window: 8000}\n"
    "budget: &a {max_steps: 1_0, max_seconds: 1.5}\nprofiles: {b: {budget: *a}}\n"
    "policy:\n  deny:\n    - {read: '/a/b/{c,d}*'}\n    - shell: git push *\n"
    "    - host: '*.a.test'\n"
    "roles: {c: {prompt_file: a, tools: [shell], write: [a]}}\n"
    "mcp_servers: {d: {url: 'https://a.test/${A}'}}\n"
    "masking: {patterns: {a: '(b+)'}} # !!set ? <<\n",
    UsageError,
)
def settings(text):
    in_a_file("nava.yaml", text, read_layer)


@parser("- a\n- {tool: b, arguments: {c: 2001-01-01, d: !!binary YQ==}}\n- calls: []", UsageError)
def script(text):
    in_a_file("a.yaml", text, ScriptModel)


@parser(
    "---\nname: a\ndescription: Use when: b\n  'c'\nmetadata:\n  nava-level: public\n---\nd",
    UsageError,
)
def front_matter(text):
    in_a_file("a.md", text, role_files.front_matter)
    skill_files.about(Path("a"), Contents({}, {"SKILL.md": text.encode()}))


@parser("# a\nexport B='c'\nKEY=\"d\\n${B}\" # e\n", UsageError)
def dotenv(text):
    assert isinstance(
        in_a_file(".env", text, lambda p: key_lookup(dict, p.parent, len)("KEY")), str
    )


@parser(
    '{"mcpServers": {"a": {"command": "npx", "args": ["-y", "b@1", "--key=${env:C:-d}"], "env": '
    '{"TOKEN": "e"}}, "f": {"url": "https://a.test/?key=g", "headers": {"h": "Bearer i"}}}}',
    UsageError,
)
def server_list(text):
    in_a_file(".mcp.json", text, lambda path: foreign.read(path, path.parent))


@parser('{"jsonrpc": "2.0", "id": "a\\n", "method": "tools/call", "params": {"b": 1}, "id": -1}')
def mcp_message(text):
    try:
        streams._parsed(text.encode())
    except streams._Refused as refused:
        assert "error" in json.loads(refused.reply())


@parser(MARKDOWN)
def drawn_markdown(text):
    assert all(strip.cell_length <= 40 for strip in markdown(text, 40))


@parser(
    'Sales\n\nday;"a ""b""";amount;n\n;;EUR;\n15.01.2024;01234;1.234,50 \u20ac;(12)\n'
    "Jan 3, 2024;N/A;-87,25 \u20ac;5%\n2024-01-15T10:00+01;x;1e3;1\nTotal;;1.147,25;\n* Note\n",
    ToolError,
)
def table(text):
    def ask(path):
        with chdir(path.parent):
            DataQuery(path="a.csv", sql="FROM data").work([Source("data", "a.csv", path, Hints())])

    in_a_file("a.csv", text, ask)
