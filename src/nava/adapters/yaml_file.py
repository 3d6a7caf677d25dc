"""YAML files that people write. Every fault is reported with its file and line."""

import re
from collections.abc import Hashable, Sequence
from difflib import get_close_matches
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from nava.domain.errors import UsageError

MAX_DEPTH = 50
MAX_NODES = 500_000

_ODD_SPACE = "it has a no-break space, as text from a web page does. Type plain spaces"

T = TypeVar("T")


class YamlFile:
    def __init__(self, path: Path, max_bytes: int, part: str | None = None) -> None:
        """`part` is the start of the file, if only that is YAML."""
        self.path = path
        try:
            with path.open("rb") if part is None else BytesIO(part.encode()) as file:
                self.source = source = file.read(max_bytes + 1)
            if len(source) > max_bytes:
                raise UsageError(f"{path} is larger than the limit of {max_bytes} bytes.")
            self._check_shape(source)
            loader = yaml.CSafeLoader(source)
            self._root = loader.get_single_node()
            self._check_keys(self._root)
            self.data: Any = loader.construct_document(self._root) if self._root else None
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            fault = ", ".join(filter(None, (error.context, error.problem)))
            if source.lstrip().startswith(b"```"):
                fault = "it has a code fence. Take out the lines of ```"
            elif odd := self._odd_space():
                line, fault = odd, _ODD_SPACE
            elif "cannot start any token" in fault:
                fault += " (indent with spaces, not tabs, and put quotes around odd text)"
            elif "alias" in fault:
                fault += " (put quotes around text that starts with *)"
            raise UsageError(f"{path}:{line}: not valid YAML: {fault}.") from error
        except yaml.reader.ReaderError as error:
            line = source.count(b"\n", 0, error.position) + 1
            fault = "it has a control character, or is not UTF-8. Save it as plain UTF-8 text"
            raise UsageError(f"{path}:{line}: {fault}.") from error
        except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
            raise UsageError(f"{path}: not valid YAML: {str(error).splitlines()[0]}.") from error

    def _odd_space(self) -> int:
        """The first line that has a no-break space where YAML needs a plain one, if any has."""
        found = re.search(rb"(?m)(?:^ *+-?|:)\xc2\xa0", self.source)
        return self.source.count(b"\n", 0, found.start()) + 1 if found else 0

    def _check_shape(self, source: bytes) -> None:
        """Refuse deep nesting, and aliases that multiply, before anything is built."""
        opened: list[tuple[str | None, int]] = []
        sizes: dict[str | None, int] = {}
        nodes = 0
        for event in yaml.parse(source, yaml.CSafeLoader):
            nodes += 1
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, nodes))
                sizes[event.anchor] = MAX_NODES  # Until it closes: it must not hold itself.
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                sizes[anchor] = nodes - start
            elif isinstance(event, yaml.AliasEvent):
                nodes += sizes.get(event.anchor, 0)
            if len(opened) > MAX_DEPTH or nodes > MAX_NODES:
                raise UsageError(
                    f"{self.path} is past the limit of {MAX_DEPTH} levels or {MAX_NODES} values."
                )

    def _check_keys(self, node: yaml.Node | None) -> None:
        """YAML would let a repeated key silently replace the first, with all its rules."""
        seen: set[Hashable] = set()
        for child in node.value if isinstance(node, yaml.CollectionNode) else ():
            if isinstance(node, yaml.MappingNode):
                key, child = child
                if isinstance(key, yaml.ScalarNode) and key.value in seen:
                    line = key.start_mark.line + 1
                    raise UsageError(f"{self.path}:{line}: the key {key.value!r} is given twice.")
                seen.add(str(key.value))
            self._check_keys(child)

    def validated(self, shape: TypeAdapter[T], data: Any, known_keys: Sequence[str] = ()) -> T:
        try:
            return shape.validate_python(data)
        except ValidationError as error:
            fault = error.errors()[0]
            problem = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                close = get_close_matches(key := str(fault["loc"][-1]), known_keys, n=1)
                advice = (
                    "it belongs elsewhere"
                    if key in close
                    else f"did you mean {close[0]}?"
                    if close
                    else ""
                )
                problem = "unknown key" + f" ({advice})" * bool(advice)
            elif fault["type"] == "model_type":
                problem = "expected keys with values"
            elif fault["type"] in ("tuple_type", "list_type"):
                problem = "expected a list"
            where = ".".join(map(str, fault["loc"])) or "the whole file"
            if odd := self._odd_space():
                raise UsageError(f"{self.path}:{odd}: {_ODD_SPACE}.") from error
            line = self._line(fault["loc"])
            raise UsageError(f"{self.path}:{line}: {where}: {problem}.") from error

    def _line(self, location: Sequence[int | str]) -> int:
        node, line = self._root, 1
        for part in location:
            if isinstance(node, yaml.MappingNode):
                pairs = [pair for pair in node.value if pair[0].value == part]
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                pairs = [(node.value[part], node.value[part])]
            else:
                break
            for marked, node in pairs:  # noqa: B007
                line = marked.start_mark.line + 1
        return line
