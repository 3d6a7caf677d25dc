"""An editor's prompt, as the user's words and what is attached to them."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from nava.app.attachments import Attachment
from nava.domain.conversation import MAX_MESSAGE_CHARS
from nava.domain.errors import UsageError

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def read(blocks: Sequence[Block], folder: Path) -> tuple[str, list[Attachment]]:
    """A link stays where it was in the words. The agent follows it with its tools."""
    words, attached = "", []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                piece = block.text
            case schema.ResourceContentBlock():
                piece, _ = _named(block.uri, folder)
            case schema.EmbeddedResourceContentBlock(resource=resource):
                piece, path = _named(resource.uri, folder)
                if isinstance(resource, schema.TextResourceContents):
                    attached.append(Attachment(piece, resource.text, path))
                elif not path:
                    raise UsageError(f"{piece} is not text. Save it as a file, and name that.")
            case _:
                raise UsageError(f"A prompt cannot hold {block.type}. Name a file that has it.")
        words += " " * bool(words[-1:].strip() and piece[:1].strip()) + piece
    if (size := len(words) + sum(len(each.text) for each in attached)) > MAX_MESSAGE_CHARS:
        raise UsageError(
            f"The prompt has {size:,} characters, and the limit is {MAX_MESSAGE_CHARS:,}."
        )
    return words, attached


def _named(uri: str, folder: Path) -> tuple[str, str]:
    """What to call it, and its path if it is a file."""
    try:
        parts = urlsplit(uri)
    except ValueError as error:
        raise UsageError(f"{uri!r} is not a URI: {error}.") from error
    if parts.scheme != "file":
        return uri, ""
    if "\0" in (path := os.path.abspath(unquote(parts.path))):
        raise UsageError(f"{uri!r} is not a file's URI.")
    name = Path(path).relative_to(folder) if Path(path).is_relative_to(folder) else path
    return f"{name}#{parts.fragment}" if parts.fragment else str(name), path
