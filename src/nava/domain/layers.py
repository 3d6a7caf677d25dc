"""How layers of settings combine. Later wins, except that what restricts adds up."""

from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from nava.domain.built_in_roles import role_named
from nava.domain.labels import rank
from nava.domain.mcp_presets import with_preset
from nava.domain.model_settings import ModelSettings
from nava.domain.policy import Limits
from nava.domain.settings import Settings

T = TypeVar("T")
Values = dict[str, Any]
Key = tuple[str, ...]

_RESTRICTING = {
    ("policy", "deny"),
    ("policy", "ask"),
    ("ceiling",),
    ("flow", "labels"),
    ("masking", "filters"),
}
_ADDING = {*_RESTRICTING, ("policy", "allow"), ("plugins",)}
_MODEL_NAMES = (("model", "name"), ("fallback", "name"))
_LOOKED_UP = {"compat": (), "ollama": ("context_window", "images")}
_STRICT_WHEN_ON = ("enable_deep_audit_gates", "enforce_codebase_isolation")


class Layer(NamedTuple):
    source: str
    values: Values
    digest: str = ""  # Of its file's bytes.


def dotted(values: Values, above: Key = ()) -> Iterator[tuple[Key, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and (value or above not in (("roles",), ("mcp_servers",))):
            yield from dotted(value, (*above, key))
        else:
            yield (*above, key), value


def merged(layers: Iterable[Layer], base: Settings | None = None) -> Settings:
    layers = list(layers)
    values = _as_recorded(base, layers) if base else {}
    for layer in layers:
        for key, value in sorted(dotted(layer.values), key=lambda pair: pair[0][-1] != "name"):
            if key[0] == "profiles":
                continue
            section = _section(values, key)
            if key[-2:] in _MODEL_NAMES:
                _leave_provider(section, value)
            if key in _ADDING:
                known = section.get(key[-1], ())
                value = (*known, *(each for each in value if each not in known))
            section[key[-1]] = section.get(key[-1], {}) if value == {} else value
    for name, keys in values.get("mcp_servers", {}).items():
        values["mcp_servers"][name] = with_preset(name, keys)
    return Settings.model_validate(values)


def _as_recorded(base: Settings, layers: list[Layer]) -> Values:
    """A model keeps even what equals a default, and its window does not pass to another."""
    values = base.model_dump(exclude_defaults=True)
    for name, role in base.roles.items():
        if role.model:
            values["roles"][name]["model"] = role.model.model_dump(exclude_none=True)
    model = values["model"] = base.model.model_dump(exclude_none=True)
    names = [name for layer in layers if (name := layer.values.get("model", {}).get("name"))]
    if names and names[-1] != base.model.name:
        for key in _LOOKED_UP.get(base.model.provider, ("context_window",)):
            del model[key]
    return values


def _leave_provider(model: Values, name: str | None) -> None:
    """One provider's key must never go to the address that was set for another."""
    before = model.get("name")
    if before and name and before.partition(":")[0] != name.partition(":")[0]:
        for key in model.keys() - {"clearance", "fallback"}:
            del model[key]


def over(model: ModelSettings, base: ModelSettings) -> ModelSettings:
    """A role's model, or a fallback, with the server and key of `base` if it is on the same one.

    It is cleared for no more than `base`, unless it says so.
    """
    if model.name is None:
        return base.model_copy(update={key: getattr(model, key) for key in model.model_fields_set})
    shared: Values = {}
    if "clearance" not in model.model_fields_set:
        shared["clearance"] = min(model.clearance, base.clearance, key=rank)
    if model.provider == base.provider and not model.base_url:
        shared |= {"base_url": base.base_url, "api_key_env": model.api_key_env or base.api_key_env}
    return model.model_copy(update=shared)


def origins(layers: Iterable[Layer]) -> dict[Key, list[str]]:
    found: dict[Key, list[str]] = {}
    for layer in layers:
        for key, _ in dotted(layer.values):
            found[key] = [*(found.get(key, ()) if key in _ADDING else ()), layer.source]
    return found


def tightening(current: Settings, values: Values) -> tuple[Values, list[str]]:
    """The values that make `current` stricter, and the names of those that would not."""
    kept: Values = {}
    roles = {name: role_named(name, current.roles) for name in values.get("roles", ())}
    ignored, now = [], dict(dotted(current.model_copy(update={"roles": roles}).model_dump()))
    for key, value in dotted(values):
        if _tightens(key, value, now.get(key)):
            _section(kept, key)[key[-1]] = value
        elif value not in (now.get(key), ()):
            ignored.append(".".join(key[:2]))
    return kept, list(dict.fromkeys(ignored))


def less_withdrawn(recorded: Settings, now: Settings) -> Settings:
    """Without the permissions that the user has taken out of the files since."""

    def still(given: Iterable[T], current: Container[T]) -> tuple[T, ...]:
        return tuple(each for each in given if each in current)

    box, cleared = recorded.sandbox, recorded.flow.hosts
    policy = {"allow": still(recorded.policy.allow, now.policy.allow)}
    sandbox = {
        "kind": now.sandbox.kind if box.kind == "none" else box.kind,
        "readable": still(box.readable, now.sandbox.readable),
        "pass_env": still(box.pass_env, now.sandbox.pass_env),
    }
    hosts = {
        host: min(level, now.flow.hosts.get(host, level), key=rank)
        for host, level in cleared.items()
        if host in now.flow.hosts or level == "public"
    }
    servers = {k: v for k, v in recorded.mcp_servers.items() if k in now.mcp_servers}
    parts: Values = {"policy": policy, "sandbox": sandbox, "flow": {"hosts": hosts}}
    changed = {key: getattr(recorded, key).model_copy(update=new) for key, new in parts.items()}
    return recorded.model_copy(update=changed | {"mcp_servers": servers})


def _tightens(key: Key, value: Any, current: Any) -> bool:
    if key == ("flow", "labels"):
        return all(rule.get("level") != "public" for rule in value)
    if key[0] == "roles" and len(key) == 3 and key[2] in Limits.model_fields:
        return value is not None and (current is None or set(value) <= set(current))
    if key[0] == "roles" and key[2:] == ("clearance",):
        return current is None or rank(value) <= rank(current)
    if key[0] == "budget" or (key[0] == "roles" and key[2:3] == ("budget",) and len(key) == 4):
        return value is not None and (current is None or value <= current)
    if key[0] in ("suites", "mcp_servers") and key[2:] == ("enabled",):
        return not value
    if key in (("memory", "brief"), ("reflection", "auto_merge")):
        return not value
    if key[0] == "security_switches":
        return bool(value == (key[1] in _STRICT_WHEN_ON))
    return key in _RESTRICTING


def _section(values: Values, key: Key) -> Values:
    for name in key[:-1]:
        values = values.setdefault(name, {})
    return values
