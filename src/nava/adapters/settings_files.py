"""The settings in force: defaults, the user's file, the workspace's, --config, and flags."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from nava.domain.errors import UsageError
from nava.domain.settings import Rule, Settings

FILE_NAME = "nava.yaml"
MAX_BYTES = 1024 * 1024

Layer = dict[str, dict[str, Any]]


def load_settings(
    home: Path,
    workspace: Path,
    config: Path | None,
    model_flags: Mapping[str, str | None],
    notice: Callable[[str], None],
    recorded: Settings | None = None,
) -> Settings:
    """A run that goes on keeps its `recorded` settings, and gains only rules that restrict it."""
    settings = Settings()
    if (home / FILE_NAME).exists():
        settings = overlay(settings, read_layer(home / FILE_NAME))
    own = workspace / FILE_NAME
    if own.is_file() and not (config and config.resolve() == own.resolve()):
        settings = overlay(settings, _tightening(settings, own, notice))
    if recorded:
        settings = overlay(recorded, {"policy": settings.policy.model_dump(exclude={"allow"})})
    if config:
        settings = overlay(settings, read_layer(config))
    flags = {key: value for key, value in model_flags.items() if value is not None}
    provider, _, script = (flags.get("name") or settings.model.name or "").partition(":")
    if provider == "script" and script:  # So that the run can go on from another folder.
        flags["name"] = f"script:{os.path.abspath(os.path.expanduser(script))}"
    try:
        return overlay(settings, {"model": flags})
    except ValidationError as error:
        fault = error.errors()[0]
        flag = {"name": "model"}.get(key := str(fault["loc"][-1]), key.replace("_", "-"))
        raise UsageError(f"--{flag}: {fault['msg'].removeprefix('Value error, ')}.") from error


def read_layer(path: Path) -> Layer:
    """The keys that a file sets. One whose lines are all commented out is not set."""
    from nava.adapters.yaml_file import YamlFile

    file = YamlFile(path, MAX_BYTES)
    keys = list(_keys(Settings))
    data = {} if file.data is None else _without_nulls(file.data, keys)
    settings = file.validated(TypeAdapter(Settings), data, keys)
    return settings.model_dump(exclude_unset=True)


def overlay(settings: Settings, layer: Layer) -> Settings:
    """Later wins, except that rules add up."""
    merged = settings.model_dump()
    for section, values in layer.items():
        for key, value in values.items():
            if section == "policy":
                known = merged[section][key]
                value = known + tuple(
                    rule for rule in value if Rule(**rule).model_dump() not in known
                )
            merged[section][key] = value
    return Settings.model_validate(merged)


def _tightening(settings: Settings, path: Path, notice: Callable[[str], None]) -> Layer:
    """A workspace's file may have come with a clone, so it can only make a run stricter."""
    kept: Layer = {}
    ignored = []
    for section, values in read_layer(path).items():
        for key, value in values.items():
            current = getattr(getattr(settings, section), key)
            if key in ("deny", "ask") or (section == "budget" and value <= current):
                kept.setdefault(section, {})[key] = value
            elif value not in (current, ()):
                ignored.append(f"{section}.{key}")
    if ignored:
        notice(
            f"Ignoring {', '.join(ignored)} in {path}: a workspace's file can only tighten. "
            f"To apply all of it, pass --config {FILE_NAME}."
        )
    return kept


def _without_nulls(data: Any, keys: list[str]) -> Any:
    if not isinstance(data, dict):
        return data
    return {k: _without_nulls(v, keys) for k, v in data.items() if v is not None or k not in keys}


def _keys(model: type[BaseModel]) -> Iterator[str]:
    yield from Rule.model_fields
    for name, field in model.model_fields.items():
        yield name
        yield from getattr(field.annotation, "model_fields", ())
