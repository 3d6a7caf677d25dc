"""The port for reading the web."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Page(NamedTuple):
    url: str  # Where it came from, after any redirects that were followed.
    status: int
    text: str  # HTML comes as Markdown. Nothing in it is trusted.
    redirect: str  # The absolute URL of a redirect that was not followed, or "".


class Web(Protocol):
    def fetch(
        self, url: str, *, private: bool, headers: Mapping[str, str], timeout_s: float
    ) -> Page:
        """One GET, which reaches no destination but that of `url`. Raises ToolError.

        Only with `private` may the address be on this machine or a private network.
        """
