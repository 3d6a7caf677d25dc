"""Taking a person's files into memory."""

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from nava.domain import events as e
from nava.domain import passages
from nava.domain.files import content_name, portable, under
from nava.domain.labels import Label
from nava.domain.memory import CHUNK_BITS
from nava.domain.ports import Embedder
from nava.domain.rules import Rules
from nava.domain.secrets import Masker, is_secret_file, mask_file
from nava.tools.walk import ALWAYS_SKIPPED, walk

MAX_BYTES = 10 * 1024 * 1024
MAX_FILES = 100_000
SECRETS_DEPTH = 3  # In folders. The workspace may be a whole home folder.


class Skipped(Exception):
    """With why."""


class Reader(NamedTuple):
    project: str
    root: Path
    rules: Rules
    protected: list[str]
    masker: Masker
    embedder: Embedder | None

    def name(self, path: Path) -> str:
        """As rules have it."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def files(self, top: Path) -> Iterator[Path]:
        def is_open(relative: str) -> bool:
            return not under(str(top / relative), self.protected)

        found = [top / relative for relative in walk(top, is_open)] if top.is_dir() else [top]
        for folder in {path.parent for path in found}:
            self._learn_secrets(folder, 0)
        self._learn_secrets(self.root, SECRETS_DEPTH)
        yield from found

    def _learn_secrets(self, folder: Path, depth: int) -> None:
        """A document may quote a secret file, which git most likely ignores."""
        if under(str(folder), self.protected):
            return
        with suppress(OSError):
            for entry in list(os.scandir(folder)):
                with suppress(OSError):
                    secret = is_secret_file(entry.name) and entry.is_file()
                    below = depth and entry.name not in ALWAYS_SKIPPED
                    if secret and entry.stat().st_size < MAX_BYTES:
                        mask_file(self.masker, Path(entry).read_bytes(), entry.name)
                    elif below and entry.is_dir(follow_symlinks=False):
                        self._learn_secrets(Path(entry), depth - 1)

    def read(self, path: Path, label: Label, known: str) -> e.DocumentKept | None:
        """None if its digest is the `known` one. Raises Skipped."""
        data, modified = self._bytes(path)
        label = label.joined(self.rules.label_of(self.name(path)))
        model = self.embedder.name if self.embedder else ""
        if (digest := content_name(data + repr((label, model)).encode())) == known:
            return None
        text = self.masker.mask(_text(data))
        markdown = path.suffix.lower() in (".md", ".markdown", ".mdx")
        chunks = passages.chunks(text, portable(path.stem), markdown=markdown)
        if len(chunks) > 2**CHUNK_BITS:
            raise Skipped(f"it is past the limit of {2**CHUNK_BITS:,} chunks")
        texts = [f"{chunk.heading}: {chunk.text}" for chunk in chunks]
        vectors = self.embedder.embed(texts) if self.embedder and texts else b""
        return e.DocumentKept(
            project=self.project,
            path=portable(path.as_posix()),
            digest=digest,
            modified=modified.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            label=label,
            chunks=tuple(chunks),
            model=model,
            vectors=b64encode(vectors).decode(),
        )

    def _bytes(self, path: Path) -> tuple[bytes, datetime]:
        name = self.name(path)
        if is_secret_file(name) or under(str(path), self.protected):
            raise Skipped("it holds secrets")
        if self.rules.closed(name):
            raise Skipped("a rule closes it")
        if path.is_symlink() or not path.is_file():
            raise Skipped("it is not a regular file")
        try:
            with path.open("rb") as file:
                data, changed = file.read(MAX_BYTES + 1), os.fstat(file.fileno()).st_mtime
        except OSError as error:
            raise Skipped(error.strerror) from error
        if len(data) > MAX_BYTES:
            raise Skipped(f"it is past the limit of {MAX_BYTES:,} bytes")
        return data, min(datetime.fromtimestamp(changed, UTC), datetime.now(UTC))


def _text(data: bytes) -> str:
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    if b"\0" in data and not wide:
        raise Skipped("it is not text")
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        raise Skipped("it is not UTF-8, so save it as that") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
