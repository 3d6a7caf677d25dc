"""The settings in force, as layers: drop-ins, the user's file, the workspace's, and the command."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from nava.adapters import role_files
from nava.domain.errors import UsageError
from nava.domain.files import content_name
from nava.domain.layers import Layer, Values, dotted, merged, tightening
from nava.domain.roles import Role, Roles
from nava.domain.settings import Settings

FILE_NAME = "nava.yaml"
SHARED_SERVERS = ".mcp.json"
DROP_INS = "conf.d"
MAX_BYTES = 1024 * 1024
_NAMES_LEDGER = re.compile(rb"(?m)^(?![ \t]*#).*(ledger|queue)|\0")  # NUL: it may be UTF-16.


class SettingsFile(Settings):
    profiles: dict[str, Settings] = {}


class Choices(NamedTuple):
    """What the command line, or a program, adds to the files."""

    config: Path | None
    profile: str | None
    model: Mapping[str, str | None]
    budget: Mapping[str, float] = {}


def _home_files(home: Path) -> list[Path]:
    drop_ins = sorted(path for path in (home / DROP_INS).glob("*.y*ml") if path.name[0] != ".")
    return [path for path in (*drop_ins, home / FILE_NAME) if path.exists()]


def home_settings(home: Path) -> Settings:
    """For `ledger` and `queue`, which only a home's own files set. Most go unparsed."""
    named = (each for each in _home_files(home) if _NAMES_LEDGER.search(each.read_bytes()))
    return merged(map(read_layer, named))


def standing_layers(
    home: Path,
    workspace: Path,
    choices: Choices,
    trusted_digests: Callable[[], list[str]],
    notice: Callable[[str], None],
) -> list[Layer]:
    """Those of the files that are read without being asked for."""
    layers = [_role_layer(path) for path in sorted((home / role_files.FOLDER).glob("[!.]*.md"))]
    layers += map(read_layer, _home_files(home))
    own = workspace / FILE_NAME
    if own.is_file() and not (choices.config and choices.config.resolve() == own.resolve()):
        layer = read_layer(own)
        if layer.digest not in (trusted := trusted_digests()):
            kept, ignored = tightening(merged(layers), layer.values)
            layer = layer._replace(values=kept)
            if ignored:
                why = "has changed since you trusted it" if trusted else "can only tighten"
                what = f"{', '.join(ignored)} in {own}"
                notice(f"Ignoring {what}, which {why}. To apply it: nava trust")
        layers.append(layer)
    if (workspace / SHARED_SERVERS).is_file():
        return [*_shared_servers(workspace, layers, trusted_digests(), notice), *layers]
    return layers


def _shared_servers(
    workspace: Path, layers: list[Layer], trusted: list[str], notice: Callable[[str], None]
) -> list[Layer]:
    """The file is for other agents too, so a fault in it stops nothing."""
    try:
        layer, problems = _servers_layer(workspace)
    except UsageError as error:
        notice(f"Ignoring {error}")
        return []
    own = (server for each in layers for server in each.values.get("mcp_servers", {}).items())
    defined = {name for name, keys in own if keys.keys() & {"command", "package", "url"}}
    servers = {k: v for k, v in layer.values["mcp_servers"].items() if k not in defined}
    if layer.digest not in trusted:
        if servers:
            notice(f"Ignoring {', '.join(servers)} in {layer.source}. To apply it: nava trust")
        return []
    for name in problems.keys() - defined:
        notice(f"Ignoring {name} in {layer.source}: {problems[name]}.")
    return [layer._replace(values={"mcp_servers": servers})]


def own_layers(workspace: Path) -> list[Layer]:
    """What the workspace's files would set, if they were trusted."""
    layers = [read_layer(workspace / FILE_NAME)] if (workspace / FILE_NAME).is_file() else []
    with suppress(UsageError):  # It is ignored, with a notice, whenever the settings are read.
        layers.append(_servers_layer(workspace)[0])
    return layers


def _servers_layer(workspace: Path) -> tuple[Layer, dict[str, str]]:
    from nava.adapters.mcp import foreign

    found = foreign.read(path := workspace / SHARED_SERVERS, workspace)
    return Layer(str(path), {"mcp_servers": found.servers}, found.digest), found.problems


def chosen_layers(standing: Sequence[Layer], choices: Choices) -> list[Layer]:
    layers = [read_layer(choices.config)] if choices.config else []
    if (name := choices.profile) is not None:
        offered = [layer.values.get("profiles", {}) for layer in (*standing, *layers)]
        if not any(name in profiles for profiles in offered):
            known = ", ".join(sorted({each for profiles in offered for each in profiles}))
            raise UsageError(
                f"There is no profile {name!r}. Your settings have: {known or 'none'}."
            )
        layers += [Layer(f"profile {name}", each[name]) for each in offered if name in each]
    flags = {key: value for key, value in choices.model.items() if value is not None}
    try:
        Settings.model_validate({"model": flags})
    except ValidationError as error:
        fault = error.errors()[0]
        flag = {"name": "model"}.get(key := str(fault["loc"][-1]), key.replace("_", "-"))
        raise UsageError(f"--{flag}: {fault['msg'].removeprefix('Value error, ')}.") from error
    given = {"model": flags} | ({"budget": dict(choices.budget)} if choices.budget else {})
    return [*layers, Layer("the command line", _with_whole_paths(given, Path()))]


def read_layer(path: Path) -> Layer:
    """The keys that a file sets. One whose lines are all commented out is not set."""
    from nava.adapters.yaml_file import YamlFile

    file = YamlFile(path, MAX_BYTES)
    keys = _keys_of(SettingsFile)
    data = {} if file.data is None else _without_nulls(file.data, keys)
    values = file.validated(TypeAdapter(SettingsFile), data, keys).model_dump(exclude_unset=True)
    return Layer(str(path), _with_whole_paths(values, path.parent), content_name(file.source))


def _role_layer(path: Path) -> Layer:
    from nava.adapters.yaml_file import YamlFile

    file, keys = YamlFile(path, MAX_BYTES, role_files.front_matter(path)), _keys_of(Role)
    data = _without_nulls(file.data or {}, keys)
    if isinstance(data, dict) and str(data.pop("name", path.stem)) != path.stem:
        raise UsageError(f"{path}: a role has its file's name. Rename it, or leave `name` out.")
    role = file.validated(TypeAdapter(Role), data, keys)
    values = {path.stem: role.model_dump(exclude_unset=True) | {"prompt_file": path.name}}
    try:
        TypeAdapter(Roles).validate_python(values)
    except ValidationError as error:
        raise UsageError(f"{path}: a role's name has only letters, digits, - and _.") from error
    return Layer(str(path), _with_whole_paths({"roles": values}, path.parent))


def _with_whole_paths(values: Values, folder: Path) -> Values:
    """So that the record means the same from another folder, or to another user."""
    for holder in (values, *values.get("roles", {}).values()):
        if holder.get("prompt_file"):
            holder["prompt_file"] = os.path.abspath(
                folder / os.path.expanduser(holder["prompt_file"])
            )
        model = holder.get("model")
        while model:
            provider, _, script = (model.get("name") or "").partition(":")
            if provider == "script" and script:
                model["name"] = f"script:{os.path.abspath(os.path.expanduser(script))}"
            model = model.get("fallback")
    listed = (value for _, value in dotted(values) if isinstance(value, tuple))
    rules = [rule for each in listed for rule in each if isinstance(rule, dict)]
    for holder in (*rules, *values.get("roles", {}).values()):
        for key in {"read", "write"} & holder.keys():
            paths = holder[key]
            holder[key] = (
                _real(paths) if isinstance(paths, str) else paths and (*map(_real, paths),)
            )
    for profile in values.get("profiles", {}).values():
        _with_whole_paths(profile, folder)
    return values


def _real(pattern: str) -> str:
    """With links followed, as they are in a call's paths. `/bin/**` may mean the workspace's."""
    whole = os.path.expanduser(pattern)
    top = whole.rstrip("/").split("/")[:3]
    on_this_machine = len(top) == 3 and not top[0] and os.path.isdir("/".join(top))
    return os.path.realpath(whole) + "/" * whole.endswith("/") if on_this_machine else whole


def _without_nulls(data: Any, keys: Sequence[str]) -> Any:
    if not isinstance(data, dict):
        return data
    return {k: _without_nulls(v, keys) for k, v in data.items() if v is not None or k not in keys}


@cache
def _keys_of(model: type[BaseModel]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_keys(model)))


def _keys(annotation: Any, above: tuple[type, ...] = ()) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in () if annotation in above else annotation.model_fields.items():
            yield name
            yield from _keys(field.annotation, (*above, annotation))
    for inner in get_args(annotation):
        yield from _keys(inner, above)
