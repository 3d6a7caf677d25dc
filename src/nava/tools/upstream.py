"""An approved MCP server's tools, and two more for its resources and prompts."""

import re
from abc import abstractmethod
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import from_json, to_json

from nava.domain.conversation import Image, ToolSpec
from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.files import content_name
from nava.domain.mcp import SEPARATOR, SUITE_PREFIX, Json, Link, Lost, Refusal, Server
from nava.domain.tool import Output, Tool, ToolContext
from nava.domain.untrusted import visible
from nava.tools.images import as_image

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

MAX_NAME_CHARS = 64  # OpenAI's limit.
MAX_IMAGES = 8
PATTERN_S = 1


class ServerCall(Tool):
    link: ClassVar[Link]
    declared: ClassVar[Effects]

    @abstractmethod
    def request(self) -> tuple[str, Json]: ...

    def effects(self) -> Effects:
        return self.declared

    def run(self, context: ToolContext) -> Output:
        try:
            result = context.ask_server(self.link, *self.request())
        except Refusal as refusal:
            return Output(str(refusal), failed=True, answer={"error": refusal.error})
        except Lost as lost:
            doubt = "It may have been carried out, in full or in part, and was not sent again."
            return Output(f"{doubt} {lost}", failed=True, unknown=True)
        parts = list(_parts(result))
        images = tuple(part for part in parts if isinstance(part, Image))
        text = "\n".join(part for part in parts if isinstance(part, str)) or "[No output]"
        failed = bool(result.get("isError"))
        return Output(text, failed, images=images[:MAX_IMAGES], answer={"result": result})


def effects_of(name: str, server: Server) -> Effects:
    # A word that no shell could take for more. Rules name these calls by their tool.
    program = "" if server.url else re.sub(r"[^\w./@:-]", "_", server.package or server.command)
    return Effects(server=name, command=program, hosts=server.hosts, secrets=server.secrets)


def switches_of(server: Server) -> tuple[str, ...]:
    local = () if server.url else ("enable_terminal_execution",)
    return (*local, "enable_external_integrations") if server.hosts else local


class ToolCall(ServerCall):
    definition: ClassVar[Json]  # As the server gave it. Its annotations decide nothing.

    arguments: Json

    @classmethod
    def spec(cls) -> ToolSpec:
        return _spec(cls)

    @classmethod
    def parsed(cls, arguments: Json) -> Self:
        if _fault(cls, arguments):
            required = cls.spec().parameters.get("required") or ()
            arguments = {k: v for k, v in arguments.items() if v is not None or k in required}
            if fault := _fault(cls, arguments):
                raise ValueError(fault)
        return cls.model_construct(arguments=arguments)

    def request(self) -> tuple[str, Json]:
        return "tools/call", {"name": self.definition["name"], "arguments": self.arguments}


@cache
def _spec(tool: type[ToolCall]) -> ToolSpec:
    described = tool.definition.get("description", ""), tool.definition["inputSchema"]
    description, schema = from_json(visible(to_json(described).decode()))
    parameters = {"properties": {}, **{k: v for k, v in schema.items() if k != "$schema"}}
    return ToolSpec(name=tool.name, description=description, parameters=parameters)


def _fault(tool: type[ToolCall], arguments: Json) -> str:
    from jsonschema.exceptions import best_match

    try:
        fault = best_match(_validator(tool).iter_errors(arguments))
    except Exception:  # As with a pattern that only JavaScript reads. Then the server judges.
        return ""
    return f"{fault.json_path}: {fault.message[:300]}." if fault else ""


@cache
def _validator(tool: type[ToolCall]) -> "Validator":
    from jsonschema.validators import Draft202012Validator, extend, validator_for
    from referencing import Registry

    schema = tool.definition["inputSchema"]
    # With the usual registry, a reference in the schema would be fetched from the web.
    kind = extend(validator_for(schema, Draft202012Validator), {"pattern": _pattern})  # type: ignore[no-untyped-call]
    validator: Validator = kind(schema, registry=Registry())
    return validator


def _pattern(_: object, pattern: str, text: object, __: object) -> Iterator[Exception]:
    """With a time limit, since `re` can take years, and nothing could stop it."""
    import regex
    from jsonschema import ValidationError

    if isinstance(text, str) and not regex.search(pattern, text, timeout=PATTERN_S):
        yield ValidationError(f"{text!r} does not match {pattern!r}")


class Resources(ServerCall):
    """Read one of the MCP server's resources, or list them."""

    uri: str = Field("", description="Leave it out for the list.")
    templates: bool = Field(False, description="List the patterns of its other addresses.")
    complete: SkipJsonSchema[Json | None] = None  # For a guest's user, who is typing an address.

    def request(self) -> tuple[str, Json]:
        if self.complete:
            return "completion/complete", self.complete
        listing = "resources/templates/list" if self.templates else "resources/list"
        return ("resources/read", {"uri": self.uri}) if self.uri else (listing, {})


class Prompts(ServerCall):
    """Get one of the MCP server's prompts, or list them."""

    prompt: str = Field("", description="Its name. Leave it out for the list.")
    arguments: dict[str, str] = {}
    complete: SkipJsonSchema[Json | None] = None  # For a guest's user, who is typing one of those.

    def request(self) -> tuple[str, Json]:
        if self.complete:
            return "completion/complete", self.complete
        params = {"name": self.prompt, "arguments": self.arguments}
        return ("prompts/get", params) if self.prompt else ("prompts/list", {})


def names_of(server: str, tools: list[str]) -> dict[str, str]:
    """One that is too long, or reads like another, ends in a digest of the server's name for it."""
    plain = {tool: f"{slug(server)}{SEPARATOR}{slug(tool)}" for tool in tools}
    uses = Counter(plain.values())
    return {
        tool: name
        if len(name) <= MAX_NAME_CHARS and (uses[name] == 1 or tool == slug(tool))
        else f"{name[: MAX_NAME_CHARS - 7]}_{content_name(tool.encode())[:6]}"
        for tool, name in plain.items()
    }


def slug(name: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()))


_MADE: dict[bytes, list[type[ServerCall]]] = {}  # `nava serve` wants them for every client.


def tools_of(link: Link) -> list[type[ServerCall]]:
    if (key := to_json(link)) not in _MADE:
        _MADE[key] = list(_tools_of(link))
    return _MADE[key]


def _tools_of(link: Link) -> Iterator[type[ServerCall]]:
    shared = {
        "link": link,
        "declared": effects_of(link.name, link.server),
        "suite": SUITE_PREFIX + link.name,
        "switches": switches_of(link.server),
    }

    def made(base: Any, name: str, **more: object) -> Any:
        tool = type(base)(name, (base,), {"__module__": __name__, "__doc__": base.__doc__})
        for key, value in (shared | {"name": name} | more).items():
            setattr(tool, key, value)
        return tool

    names = names_of(link.name, list(link.pinned.tools))
    for own, definition in link.pinned.tools.items():
        if own not in link.changed:
            yield made(ToolCall, names[own], definition=definition)
    for base, word in ((Resources, "resources"), (Prompts, "prompts")):
        if getattr(link.pinned, word):
            name = f"{slug(link.name)}{SEPARATOR}{word}"
            yield made(base, name + "_" * (name in names.values()))


def _parts(result: Json) -> Iterator[str | Image]:
    if "messages" in result:
        for message in result["messages"]:
            yield f"[{message['role']}]"
            yield from _shown(message["content"])
    elif blocks := result.get("content") or result.get("contents"):
        for block in blocks:
            yield from _shown(block)
    elif "completion" in result:
        yield from result["completion"]["values"]
    elif "structuredContent" in result:
        yield to_json(result["structuredContent"]).decode()
    else:
        lists = (result.get(key, ()) for key in ("resources", "resourceTemplates", "prompts"))
        yield from (to_json(item).decode() for listed in lists for item in listed)


def _shown(block: Json) -> Iterator[str | Image]:
    block = block.get("resource", block)
    kind, data = block.get("mimeType", "data"), block.get("data") or block.get("blob")
    if "text" in block:
        yield block["text"]
    elif data is None:
        yield to_json(block).decode()  # A link.
    elif kind.startswith("image/"):
        try:
            yield from as_image(b64decode(data), block.get("uri", "The result"))
        except (ToolError, ValueError) as error:
            yield f"[{error}]"
    else:
        yield f"[{len(data) * 3 // 4} bytes of {kind}, which cannot be shown.]"
