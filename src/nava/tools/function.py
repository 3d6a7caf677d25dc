"""@tool: a Python function as a tool. Its signature is checked when it is defined."""

import inspect
import re
from collections import deque
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import fields, is_dataclass
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, ParamSpec, TypeVar, get_args, overload

from pydantic import BaseModel, Field, create_model
from pydantic_core import to_json

from nava.domain import hosts
from nava.domain.effects import NO_EFFECTS, Effects
from nava.domain.tool import Output, Tool, ToolContext
from nava.tools.calling import Context, call_within
from nava.tools.signatures import Signature, read_signature

Risk = Literal["read", "write", "side_effect"]
Declared = Effects | Callable[..., Effects]
P = ParamSpec("P")
R = TypeVar("R")

DECLARABLE = {"reads", "writes", "hosts", "secrets", "irreversible"}


class FunctionTool(Generic[P, R]):
    """It can still be called as the function that it was, which passes no gateway."""

    def __init__(
        self,
        function: Callable[P, R],
        name: str | None,
        risk: Risk,
        effects: Declared,
        compensation: "FunctionTool[..., Any] | None",
        timeout_s: float,
        suite: str,
    ) -> None:
        self.function, self.risk, self.timeout_s = function, risk, timeout_s
        self.name: str = name or getattr(function, "__name__", "")
        self.effects, self.compensation = effects, compensation
        try:
            self.signature: Signature = read_signature(function)
            self._check()
            self.definition = self._define(suite)
        except TypeError as error:
            raise TypeError(f"{self.name or function!r} cannot be a tool: {error}") from None
        update_wrapper(self, function, updated=())

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def _check(self) -> None:
        own = self.signature.fields.keys()
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", self.name) or "__" in self.name:
            raise TypeError("give it a name= of up to 64 lower-case letters, digits and single _.")
        if self.risk not in get_args(Risk):
            raise TypeError(f"risk is read, write or side_effect, and not {self.risk!r}.")
        if not 0 < self.timeout_s < float("inf"):
            raise TypeError("timeout_s must be a number of seconds above 0.")
        if isinstance(self.effects, Effects):
            self.checked(self.effects)
        elif not callable(self.effects):
            raise TypeError("effects is an Effects, or a function that gives one.")
        elif strangers := inspect.signature(self.effects).parameters.keys() - own:
            raise TypeError(f"its effects take {', '.join(strangers)}, which it does not.")
        if self.compensation is not None:
            if self.risk != "side_effect" or not isinstance(self.compensation, FunctionTool):
                raise TypeError("a compensation is another @tool, and is for a side_effect.")
            if strangers := self.compensation.signature.required - own:
                raise TypeError(f"its compensation needs {', '.join(strangers)}, which it lacks.")

    def checked(self, effects: Effects) -> Effects:
        if not isinstance(effects, Effects) or not effects.model_fields_set <= DECLARABLE:
            raise TypeError(f"its effects are an Effects with {', '.join(sorted(DECLARABLE))}.")
        if self.risk == "read" and (effects.writes or effects.irreversible):
            raise TypeError("its risk is read, and its effects say that it does more.")
        return effects

    def _define(self, suite: str) -> type[Tool]:
        # Numbered, so that no parameter's name can clash with one of Tool's own.
        numbered: dict[str, Any] = {
            f"p{number}": (hint, _aliased(default, name))
            for number, (name, (hint, default)) in enumerate(self.signature.fields.items())
        }
        made = create_model(self.name, __base__=Call, __doc__=self.signature.summary, **numbered)
        made.name, made.suite, made.source = self.name, suite, self
        try:
            made.spec()
        except Exception as error:
            raise TypeError(f"a parameter's type has no JSON schema. {error}") from None
        return made


def _aliased(default: Any, name: str) -> Any:
    return Field(alias=name) if default is inspect.Parameter.empty else Field(default, alias=name)


class Call(Tool):
    source: ClassVar[FunctionTool[..., Any]]

    def _arguments(self) -> dict[str, Any]:
        return dict(zip(self.source.signature.fields, dict(self).values(), strict=True))

    def effects(self) -> Effects:
        source, arguments = self.source, self._arguments()
        if not isinstance(declared := source.effects, Effects):
            wanted = inspect.signature(declared).parameters
            declared = source.checked(declared(**{name: arguments[name] for name in wanted}))
        paths: list[str] = []

        def noted(path: Path) -> Path:
            paths.append(str(path))
            return path

        _with_paths(arguments, noted)
        undeclared = tuple(p for p in paths if p not in (*declared.reads, *declared.writes))
        key = "writes" if source.risk == "write" else "reads"
        acts = "has an effect outside the workspace" if source.risk == "side_effect" else ""
        return declared.model_copy(
            update={
                key: (*getattr(declared, key), *undeclared),
                "hosts": tuple(map(hosts.destination, declared.hosts)),
                "anywhere": source.risk == "write" or bool(declared.writes),
                "irreversible": declared.irreversible or acts,
            }
        )

    def run(self, context: ToolContext) -> Output:
        source, own = self.source, Context(context)
        # A path is handed over as it was judged: absolute, and with its links followed.
        arguments = _with_paths(self._arguments(), lambda path: context.path(str(path)))
        arguments |= dict.fromkeys(source.signature.contexts, own)
        return call_within(source.function, arguments, own, source.timeout_s, _shown)

    def compensation(self) -> Tool | None:
        if (other := self.source.compensation) is None:
            return None
        shared = {k: v for k, v in self._arguments().items() if k in other.signature.fields}
        return other.definition.model_validate(shared)


def _with_paths(value: Any, change: Callable[[Path], Path]) -> Any:
    """With each path in it changed, however deep it lies."""
    inner = partial(_with_paths, change=change)
    if isinstance(value, Path):
        return change(value)
    if isinstance(value, Mapping):
        parts: list[Any] = list(value.items())
    elif isinstance(value, list | tuple | set | frozenset | deque):
        parts = list(value)
    elif isinstance(value, BaseModel):
        parts = list(vars(value).items())
    elif is_dataclass(value):
        parts = [(field.name, getattr(value, field.name)) for field in fields(value)]
    else:
        return value
    if (changed := list(map(inner, parts))) == parts:
        return value
    if isinstance(value, BaseModel) or is_dataclass(value):
        value = copy(value)
        for name, part in changed:
            object.__setattr__(value, name, part)  # It may be frozen.
        return value
    return (
        dict(changed)
        if isinstance(value, Mapping)
        else getattr(value, "_make", type(value))(changed)
    )


def _shown(result: object) -> str:
    if result is None:
        return "Done."
    try:
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()
    except ValueError:  # The call has succeeded all the same, and must not be compensated for.
        return repr(result)


@overload
def tool(function: Callable[P, R], /) -> FunctionTool[P, R]: ...


@overload
def tool(
    *,
    risk: Risk = ...,
    name: str | None = ...,
    effects: Declared = ...,
    compensation: FunctionTool[..., Any] | None = ...,
    timeout_s: float = ...,
    suite: str = ...,
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...


def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    risk: Risk = "side_effect",
    name: str | None = None,
    effects: Declared = NO_EFFECTS,
    compensation: FunctionTool[..., Any] | None = None,
    timeout_s: float = 120,
    suite: str = "",
) -> FunctionTool[P, R] | Callable[[Callable[P, R]], FunctionTool[P, R]]:
    """Make a function a tool. The model reads its docstring, and its type hints as a schema.

    `read` runs without asking. `write` changes only the workspace, and can be undone.
    `side_effect` asks a person first.
    """

    def define(function: Callable[P, R]) -> FunctionTool[P, R]:
        return FunctionTool(function, name, risk, effects, compensation, timeout_s, suite)

    return define if function is None else define(function)
