"""A run's net changes to files, as a patch that `git apply` takes."""

import difflib
import re
from collections.abc import Iterator

from nava.domain.files import Change, Entry, is_a, native
from nava.domain.ports import ContentStore

MAX_DIFF_BYTES = 4 * 1024 * 1024
# A terminal would obey these, so a file that holds one is shown as binary.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f\x7f]|\xc2[\x80-\x9f]")


def patch(change: Change, content: ContentStore) -> bytes:
    """Empty for a folder, which a patch cannot hold."""
    before, after = (None if is_a("folder", e) else e for e in (change.before, change.after))
    if before and after and is_a("link", before) != is_a("link", after):
        halves = (Change(change.path, before, None), Change(change.path, None, after))
        return b"".join(patch(half, content) for half in halves)
    if before == after:
        return b""
    return b"".join(_lines(change.path, before, after, content))


def _lines(
    path: str, before: Entry | None, after: Entry | None, content: ContentStore
) -> Iterator[bytes]:
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield b"diff --git %s %s\n" % (a, b)
    if before and after and before.mode != after.mode:
        yield b"old mode %o\nnew mode %o\n" % (_mode(before), _mode(after))
    elif before and not after:
        yield b"deleted file mode %o\n" % _mode(before)
    elif after and not before:
        yield b"new file mode %o\n" % _mode(after)
    if before and after and before.content == after.content:
        return
    a, b = a if before else b"/dev/null", b if after else b"/dev/null"
    old, new = _text(before, content), _text(after, content)
    if old is None or new is None:
        yield b"Binary files %s and %s differ\n" % (a, b)
        return
    for line in difflib.diff_bytes(difflib.unified_diff, _split(old), _split(new), a, b):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _text(entry: Entry | None, content: ContentStore) -> bytes | None:
    if entry is None:
        return b""
    if entry.kind == "uncovered":
        return None
    data = bytearray(_bytes(entry.content) if entry.kind == "link" else b"")
    for chunk in content.stream(entry.content) if entry.kind == "file" else ():
        data += chunk
        if len(data) > MAX_DIFF_BYTES:
            return None
    return None if _CONTROL.search(data) else bytes(data)


def _split(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _mode(entry: Entry) -> int:
    return 0o120000 if entry.kind == "link" else 0o100000 | entry.mode


def _bytes(name: str) -> bytes:
    return native(name).encode(errors="surrogateescape")


def _quoted(path: str) -> bytes:
    name = _bytes(path)
    if path.isprintable() and not re.search(r'["\\]', path):
        return name
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], name)
