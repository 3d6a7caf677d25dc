"""A run's net changes to files, as a patch in git's format."""

import re
from collections.abc import Callable, Iterable, Iterator

from nava.domain.files import Change, Entry, is_a, native, spans
from nava.domain.ports import ContentStore
from nava.domain.secrets import Masker, mask_file
from nava.replay import lines

CONTEXT_LINES = 3
# A terminal would obey these, so a file that holds one is shown as binary.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f\x7f]|\xc2[\x80-\x9f]")

Reader = Callable[[str, Entry], bytes | None]


def masked_reader(content: ContentStore, masker: Masker) -> Reader:
    def read(path: str, entry: Entry) -> bytes | None:
        data = lines.read_text(entry, content)
        return data and mask_file(masker, data, path)[0]

    return read


def patches(changes: Iterable[Change], read: Reader) -> Iterator[tuple[Change, bytes]]:
    """A path has a patch for each stretch between other people's edits, which are left out."""
    for series in spans(changes).values():
        whole = Change(series[0].path, series[0].before, series[-1].after)
        yield whole, b"".join(patch(span, read) for span in series)


def patch(change: Change, read: Reader) -> bytes:
    """Empty for a folder, which a patch cannot hold."""
    before, after = (None if is_a("folder", e) else e for e in (change.before, change.after))
    if before and after and is_a("link", before) != is_a("link", after):
        halves = (Change(change.path, before, None), Change(change.path, None, after))
        return b"".join(patch(half, read) for half in halves)
    if before == after:
        return b""
    return b"".join(_lines(change.path, before, after, read))


def _lines(path: str, before: Entry | None, after: Entry | None, read: Reader) -> Iterator[bytes]:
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
    old, new = _text(path, before, read), _text(path, after, read)
    if old is None or new is None:
        yield b"Binary files %s and %s differ\n" % (a, b)
        return
    if old != new:
        yield b"--- %s\n+++ %s\n" % (a, b)
    for line in _unified(lines.split(old), lines.split(new)):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _unified(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    groups: list[list[lines.Hunk]] = []
    for hunk in lines.hunks(old, new):
        if not groups or hunk.start - groups[-1][-1].end > 2 * CONTEXT_LINES:
            groups.append([])
        groups[-1].append(hunk)
    shift = 0
    for group in groups:
        at = first = max(group[0].start - CONTEXT_LINES, 0)
        end = min(group[-1].end + CONTEXT_LINES, len(old))
        growth = sum(len(hunk.lines) - (hunk.end - hunk.start) for hunk in group)
        ranges = _range(first, end - first), _range(first + shift, end - first + growth)
        yield b"@@ -%s +%s @@\n" % ranges
        for hunk in (*group, lines.Hunk(end, end, [])):
            yield from (b" " + line for line in old[at : hunk.start])
            yield from (b"-" + line for line in old[hunk.start : hunk.end])
            yield from (b"+" + line for line in hunk.lines)
            at = hunk.end
        shift += growth


def _range(start: int, length: int) -> bytes:
    return b"%d" % (start + 1) if length == 1 else b"%d,%d" % (start + bool(length), length)


def _text(path: str, entry: Entry | None, read: Reader) -> bytes | None:
    if entry is None:
        return b""
    if entry.kind == "uncovered":
        return None
    data = _bytes(entry.content) if entry.kind == "link" else read(path, entry)
    return None if data is None or _CONTROL.search(data) else data


def _mode(entry: Entry) -> int:
    return 0o120000 if entry.kind == "link" else 0o100000 | entry.mode


def _bytes(name: str) -> bytes:
    return native(name).encode(errors="surrogateescape")


def _quoted(path: str) -> bytes:
    name = _bytes(path)
    if path.isprintable() and not re.search(r'["\\]', path):
        return name
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], name)
