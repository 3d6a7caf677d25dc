"""The lists of MCP servers that other agents and editors keep, in NAVA's terms."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from platformdirs import user_config_path
from pydantic import TypeAdapter, ValidationError

from nava.domain.errors import UsageError
from nava.domain.files import content_name
from nava.domain.mcp import PACKAGE, Json, Servers, holds_secret

MAX_BYTES = 32 * 1024 * 1024  # Claude Code keeps much else in its file.

_VARIABLE = r"\$\{(?:(?:env|input):)?([\w-]+)(?::-([^}]{0,4096}))?\}"
_RUNNERS = {"npx": "npm", "bunx": "npm", "uvx": "pypi"}


class Found(NamedTuple):
    servers: dict[str, Json]
    secrets: dict[str, str]  # The values that were written out, or are in the environment.
    problems: dict[str, str]  # Why each of the others cannot be used.
    digest: str = ""


def usual_files(workspace: Path) -> list[Path]:
    in_project = (".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json")
    in_home = (".claude.json", ".cursor/mcp.json", ".gemini/settings.json", ".codex/config.toml")
    desktop = user_config_path("Claude", False, roaming=True) / "claude_desktop_config.json"
    paths = [*(workspace / n for n in in_project), *(Path.home() / n for n in in_home), desktop]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def read(path: Path, workspace: Path) -> Found:
    import pyjson5

    try:
        with path.open("rb") as file:
            if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise ValueError(f"it is past the limit of {MAX_BYTES:,} bytes")
        text = data.decode(json.detect_encoding(data))
        whole: Any = tomllib.loads(text) if path.suffix == ".toml" else pyjson5.decode(text)
        keys = [key for key in ("mcpServers", "mcp_servers", "servers") if key in whole]
        entries = dict(whole[keys[0]] if keys else {})
        entries |= whole.get("projects", {}).get(str(workspace), {}).get("mcpServers", {})
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", str(error.message))
        line = f":{text.count(chr(10), 0, int(near[1])) + 1}" if near else ""
        odd = re.search(r"found U\+(\w+)", str(error.message))
        fault = f"{chr(int(odd[1], 16))!r} is out of place" if odd else error.message
        raise UsageError(f"{path}{line}: not valid JSON: {fault}.") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is not UTF-8. Save it as that.") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path} is not a list of MCP servers: {error}.") from error
    return translated(entries)._replace(digest=content_name(data))


def translated(entries: dict[str, Any]) -> Found:
    found = Found({}, {}, {})
    for given, entry in entries.items():
        name = re.sub(r"^[^A-Za-z]+", "", re.sub(r"[^\w-]+", "-", given, flags=re.ASCII))[:32]
        try:
            secrets: dict[str, str] = {}
            keys = _Entry(name, secrets).keys(entry)
            if Path(keys.get("command", "")).stem == "nava" and "serve" in keys.get("args", ()):
                continue  # That is how the other agent reaches NAVA.
            if problem := TypeAdapter(Servers).validate_python({name: keys})[name].problem:
                raise ValueError(problem)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"][1:]))
            why = fault["msg"].removeprefix("Value error, ")
            found.problems[given] = f"{where}: {why}" if where else why
        except (ValueError, TypeError, AttributeError) as error:
            found.problems[given] = str(error)
        else:
            found.servers[name] = keys
            found.secrets.update(secrets)
    return found


class _Entry(NamedTuple):
    name: str
    secrets: dict[str, str]

    def keys(self, entry: Json) -> Json:
        url = entry.get("httpUrl") or entry.get("url") or entry.get("serverUrl") or ""
        if entry.get("type") in ("sse", "ws"):
            raise ValueError(f"its transport is {entry['type']}, and not stdio or Streamable HTTP")
        headers = dict(entry.get("headers") or entry.get("http_headers") or {})
        if variable := entry.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        if not isinstance(args := entry.get("args") or [], list):
            raise ValueError("args: expected a list")
        words = [self._expanded(str(word)) for word in args]
        keys = {
            **_launcher(self._expanded(entry.get("command", "")), words),
            "env": {k: self._value(k, v) for k, v in (entry.get("env") or {}).items()},
            "url": re.sub(r"(?<=[?&])([\w-]+)=([^&#]+)", self._in_query, self._expanded(url)),
            "headers": {key: self._value(key, value) for key, value in headers.items()},
        }
        off = entry.get("disabled") or entry.get("enabled") is False
        return {key: value for key, value in keys.items() if value} | {"enabled": not off}

    def _in_query(self, found: re.Match[str]) -> str:
        key, value = found[1], unquote(found[2])
        return f"{key}={self._value(key, value)}" if holds_secret(key, value) else found[0]

    def _value(self, key: str, value: object) -> str:
        """With a secret that is written out replaced by a name in the vault."""
        value = value if isinstance(value, str) else json.dumps(value)
        if not holds_secret(key, value := self._expanded(value)):
            return value
        scheme = re.match(r"((Bearer|Basic|token) )?", value)[0]  # type: ignore[index]
        name = _variable(f"{self.name}_{key.lstrip('-')}")
        while self.secrets.setdefault(name, value[len(scheme) :]) != value[len(scheme) :]:
            name += "_"
        return f"{scheme}${{{name}}}"

    def _expanded(self, text: str) -> str:
        def expand(found: re.Match[str]) -> str:
            name, default = found[1], found[2]
            value = os.environ.get(name, default)
            if name in ("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR"):
                return "."
            if name == "userHome":
                return str(Path.home())
            if value is not None and not holds_secret(name, value):
                return value
            if value:
                self.secrets[_variable(name)] = value
            return f"${{{_variable(name)}}}"

        return re.sub(_VARIABLE, expand, text)


def _variable(name: str) -> str:
    return name.upper().replace("-", "_")


def _launcher(command: str, args: list[str]) -> Json:
    """`npx` and `uvx` would download at each start, so their package is installed once instead."""
    rest = args[1:] if args[:1] in (["-y"], ["--yes"]) else args
    if (kind := _RUNNERS.get(Path(command).stem)) and rest:
        wanted = rest[0].removesuffix("@latest")
        package = f"{kind}:{wanted.replace('@', '==') if kind == 'pypi' else wanted}"
        if re.fullmatch(PACKAGE, package):
            return {"package": package, "args": rest[1:]}
    return {"command": command, "args": args}
