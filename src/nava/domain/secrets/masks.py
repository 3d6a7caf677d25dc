"""What a mask looks like, and the way back from an edited text to its real values."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from nava.domain.errors import ToolError
from nava.domain.secrets.spans import Span, compiled

MARK = "NAVA_MASKED"
MAX_NAME_CHARS = 40
SUFFIX_CHARS = 6
_MASK = rf"{MARK}_(?:(?!{MARK})[A-Z0-9_]){{1,{MAX_NAME_CHARS}}}?_[0-9a-f]{{{SUFFIX_CHARS}}}"
_MARKED_WORD = rf"{MARK}\w*"
_SUFFIX = rf"[_-]([0-9a-fA-F]{{{SUFFIX_CHARS}}})"


def has_mask(text: str) -> bool:
    """Whether it holds a mask, or the start of one."""
    return f"{MARK}_" in text


def masks_in(text: str) -> list[Span]:
    if not has_mask(text):
        return []
    return [(*found.span(), found[0]) for found in compiled(_MASK).finditer(text)]


def mask_of(salt: bytes, name: str, value: str, attempt: int = 0) -> str:
    import hmac

    digest = hmac.digest(salt, f"{attempt}:{value}".encode(errors="surrogatepass"), "sha256")
    return f"{MARK}_{_label(name)}_{digest.hex()[:SUFFIX_CHARS]}"


@lru_cache(maxsize=1024)
def _label(name: str) -> str:
    """The name, with nothing in it that could pass for a mask's start or its suffix."""
    label = "_".join(compiled(r"[A-Z0-9]+").findall(name.upper())).replace("MASKED", "HIDDEN")
    return compiled(r"(\d{5})\d+").sub(r"\1", label)[:MAX_NAME_CHARS] or "SECRET"


class Masked:
    """A text as a model may see it. It remembers what each of its masks stands for."""

    def __init__(self, text: str, values: Mapping[str, str], quoted: Collection[str] = ()) -> None:
        self.text = text
        self._values = values
        self._quoted = quoted  # Masks that were put in quotes, since they stand for JSON numbers.

    def restore(self, edited: str) -> str:
        """Put the real values back. Raises ToolError rather than let a mask be saved as a key."""
        if has_mask(edited):
            words = compiled(_MARKED_WORD).findall
            allowed = {*words(self.text), *self._values, *compiled(_MASK).findall(self.text)}
            for word in words(edited):
                if word not in allowed:
                    raise _refusal(word)
        if not self._values:
            return edited
        # A mask that has lost its start, or changed case, is still known by its suffix.
        ours = {mask[-SUFFIX_CHARS:] for mask in self._values}
        if loose := ours & _loose_suffixes(edited) - _loose_suffixes(self.text):
            raise _refusal(f"The word that ends in {min(loose)}")
        edited = compiled(f'"({_MASK})"').sub(self._unquoted, edited) if self._quoted else edited
        return compiled(_MASK).sub(lambda found: self._values.get(found[0], found[0]), edited)

    def _unquoted(self, found: re.Match[str]) -> str:
        return found[1] if found[1] in self._quoted else found[0]


def _loose_suffixes(text: str) -> set[str]:
    return set(map(str.lower, compiled(_SUFFIX).findall(compiled(_MASK).sub(" ", text))))


def _refusal(word: str) -> ToolError:
    return ToolError(
        f"{word[:80]} is a mask that was altered or that comes from somewhere else, so nothing "
        "was written. A mask stands for a hidden value only in the file where you read it, and "
        "only when copied exactly. Read the file again and keep its masks as they are. To use a "
        "secret in another file, refer to its environment variable, or ask the user to put it in."
    )
