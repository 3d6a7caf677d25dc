"""The settings in force: defaults, the user's file, the workspace's, --config, and flags."""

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
) -> Settings:
    settings = Settings()
    if (home / FILE_NAME).exists():
        settings = overlay(settings, read_layer(home / FILE_NAME))
    own = workspace / FILE_NAME
    if own.is_file() and not (config and config.resolve() == own.resolve()):
        settings = overlay(settings, _tightening(settings, own, notice))
    if config:
        settings = overlay(settings, read_layer(config))
    flags = {key: value for key, value in model_flags.items() if value is not None}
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
    data = {} if file.data is None else _without_nulls(file.data)
    settings = file.validated(TypeAdapter(Settings), data, list(_keys(Settings)))
    return settings.model_dump(exclude_unset=True)


def overlay(settings: Settings, layer: Layer) -> Settings:
    """Later wins, except that rules add up."""
    merged = settings.model_dump()
    for section, values in layer.items():
        for key, value in values.items():
            merged[section][key] = merged[section][key] + value if section == "policy" else value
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


def _without_nulls(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return {key: _without_nulls(value) for key, value in data.items() if value is not None}


def _keys(model: type[BaseModel]) -> Iterator[str]:
    yield from Rule.model_fields
    for name, field in model.model_fields.items():
        yield name
        yield from getattr(field.annotation, "model_fields", ())
