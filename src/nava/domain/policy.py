"""The rules that people write: what is denied, asked and allowed, and how far agents reach."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, Self

from pydantic import field_validator, model_validator

from nava.domain import hosts
from nava.domain.files import within
from nava.domain.globs import matcher
from nava.domain.labels import Level
from nava.domain.shell import check_pattern
from nava.domain.value import Value

Access = Literal["read", "write"]


def _check_typing(pattern: str) -> None:
    """Web pages and word processors put in these, and the rule would match nothing."""
    if found := re.search(
        "[\xa0\u202f\u200b\ufeff]|(?<!\\S)[\u2013\u2014\u2018-\u201e](?=\\S)", pattern
    ):
        raise ValueError(
            f"{found[0]!a} is a curly quote, a long dash or an odd space. Type a plain one, or * "
            "if a name really has it"
        )


def _check_path_pattern(pattern: str) -> None:
    _check_typing(pattern)
    if re.match(r"\$\{[A-Z]|\$[A-Z_]{2,}(/|$)|%[A-Z_]{2,}%", pattern):
        raise ValueError("variables are not filled in. For your home folder, write ~")
    if re.search(r"[*/], |\{[^{},]*, ", pattern):
        raise ValueError("expected one pattern. For several, write {a,b} with no space")
    if pattern.startswith(("!", "#", "../")) or "\\" in pattern or pattern == ".":
        raise ValueError("expected a pattern such as secrets/**, or an absolute one")
    if pattern != pattern.strip() or pattern.count("[") != pattern.count("]"):
        raise ValueError("the pattern has a stray space or bracket")
    matcher(pattern)


def host_pattern(pattern: str) -> str:
    """In the form that destinations have. Raises ValueError for one that could never match."""
    if "/" in pattern.split("://")[-1].rstrip("/"):
        raise ValueError("expected a host such as docs.python.org, with no path")
    star = "any-name-at-all"  # Passes for part of a host, which `*` does not.
    return hosts.destination(pattern.replace("*", star)).replace(star, "*")


def names_tool(pattern: str, tool: str) -> bool:
    return bool(pattern) and fnmatchcase(tool.lower(), pattern.lower())


class Rule(Value):
    """Matches calls by one thing."""

    tool: str = ""
    read: str = ""
    write: str = ""
    shell: str = ""
    host: str = ""

    @field_validator("host")
    @classmethod
    def _is_host(cls, host: str) -> str:
        return host and host_pattern(host)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if sum(bool(value) for _, value in self) != 1:
            raise ValueError("a rule needs exactly one of tool, read, write, shell and host")
        if self.read or self.write:
            _check_path_pattern(self.read or self.write)
        if self.shell:
            _check_typing(self.shell)
            check_pattern(self.shell)
        return self

    def __str__(self) -> str:
        return next(f"{{{key}: {value}}}" for key, value in self if value)


class Policy(Value):
    deny: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    allow: tuple[Rule, ...] = ()


class LabelRule(Value):
    """Labels the files that `read` matches, or the results of a tool."""

    read: str = ""
    tool: str = ""
    level: Level = "internal"
    trusted: bool = True

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if bool(self.read) == bool(self.tool):
            raise ValueError("a label needs exactly one of read and tool")
        if self.read:
            _check_path_pattern(self.read)
        return self


class Limits(Value):
    """All that may be used. A key that is not set limits nothing."""

    tools: tuple[str, ...] | None = None
    read: tuple[str, ...] | None = None  # Files and folders, not patterns.
    write: tuple[str, ...] | None = None
    hosts: tuple[str, ...] | None = None
    secrets: tuple[str, ...] | None = None

    @field_validator("tools", mode="before")
    @classmethod
    def _from_a_line(cls, tools: object) -> object:
        return tools.replace(",", " ").split() if isinstance(tools, str) else tools

    @field_validator("read", "write")
    @classmethod
    def _are_paths(cls, paths: tuple[str, ...] | None) -> tuple[str, ...] | None:
        paths = paths and tuple(posixpath.normpath(path.removesuffix("/**")) for path in paths)
        if any("*" in path or path.startswith("..") for path in paths or ()):
            raise ValueError("expected files or folders, such as src, and not patterns")
        return paths

    @field_validator("hosts")
    @classmethod
    def _are_hosts(cls, patterns: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return patterns and tuple(map(host_pattern, patterns))


class Scope(NamedTuple):
    """What an agent holds: that which every layer permits. So it can only shrink."""

    layers: tuple[Limits, ...] = ()

    def narrowed(self, *limits: Limits) -> "Scope":
        return Scope((*self.layers, *limits))

    def lists(self, kind: str) -> list[tuple[str, ...]]:
        return [listed for layer in self.layers if (listed := getattr(layer, kind)) is not None]

    def has_tool(self, tool: str) -> bool:
        return all(any(names_tool(name, tool) for name in names) for names in self.lists("tools"))

    def has_host(self, host: str) -> bool:
        return all(hosts.covered(host, patterns) for patterns in self.lists("hosts"))

    def has_secret(self, name: str) -> bool:
        return all(name in names for names in self.lists("secrets"))

    def has_path(self, root: str, path: str, access: Access) -> bool:
        """A folder has a trailing slash, and is open if it is on the way to what is."""
        whole = posixpath.normpath(posixpath.join(root, path))
        return all(
            any(
                within(whole, top) or (path.endswith("/") and within(top, whole))
                for top in (posixpath.normpath(posixpath.join(root, each)) for each in tops)
            )
            for tops in self.lists(access)
        )
