"""Another agent's call in NAVA's terms: the tool of ours that it is like, and its effects."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from nava.domain import hosts, shell
from nava.domain.effects import Effects
from nava.domain.errors import UsageError
from nava.domain.files import check_length, within
from nava.domain.secrets import is_secret_file
from nava.domain.shell.words import CWD
from nava.serve.hook.install import user_folder
from nava.serve.hook.protocol import Agent, Event

_LIKE = {
    "shell": "Bash PowerShell run_shell_command",
    "file_write": "Write write_file",
    "file_edit": "Edit MultiEdit NotebookEdit apply_patch replace",
    "file_read": "Read view_image read_file read_many_files",
    "file_search": "Grep grep_search search_file_content",
    "file_list": "Glob glob list_directory",
    "web_fetch": "WebFetch web_fetch",
}
_OURS = {theirs: ours for ours, names in _LIKE.items() for theirs in names.split()}
_PATH_KEYS = ("file_path", "notebook_path", "dir_path", "path")
_PATCHED = re.compile(r"(?m)^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$")
_URL = re.compile(r"(?i)https?://[^\s<>\"']+")
_OWN_NOTES = ("plans", "projects", "tmp")  # In an agent's folder: its plans and its memory.


class Action(NamedTuple):
    tool: str
    arguments: dict[str, Any]  # For the record.
    effects: Effects

    @property
    def has_secret_file(self) -> bool:
        """Then what goes in and out is not recorded. No mask knows a secret that is new."""
        effects = self.effects
        words = (word.text for each in shell.parse(effects.command).commands for word in each.args)
        return any(map(is_secret_file, (*effects.reads, *effects.writes, *words)))


def action_of(agent: Agent, event: Event, root: Path) -> Action:
    name, given = event.tool_name, event.tool_input
    if not name:
        raise UsageError("The event has no tool_name.")
    given = given if isinstance(given, dict) else {"input": given}
    tool = "shell" if name == "Monitor" and "command" in given else _OURS.get(name, "")

    def text(*keys: str) -> str:
        found = next((given[key] for key in keys if given.get(key)), None)
        if not isinstance(found, str) or "\0" in found:
            raise UsageError(f"Expected text in the {keys[0]} of {name}.")
        return found

    def whole(path: str) -> str:
        try:
            check_length(path := os.path.join(event.cwd, os.path.expanduser(path)))
        except ValueError as error:
            raise UsageError(f"The call cannot be judged: {error}.") from error
        return path

    place = whole(text(*_PATH_KEYS)) if tool and any(map(given.get, _PATH_KEYS)) else event.cwd
    subject: dict[str, Any] = {}
    if tool == "shell":
        job = name == "Monitor" or any(map(given.get, ("run_in_background", "is_background")))
        named = _named_in(command := text("command"), place, root)
        effects, subject = Effects(command=command, reads=named, job=job), {"cwd": place}
    elif tool in ("file_write", "file_edit"):
        paths = _PATCHED.findall(text("command")) if name == "apply_patch" else [text(*_PATH_KEYS)]
        writes = tuple(dict.fromkeys(whole(path.strip()) for path in paths))
        scratch = tuple(path for path in writes if _is_scratch(agent, path))
        effects = Effects(writes=writes, scratch=scratch, anywhere=not writes)
    elif name == "read_many_files":
        effects = Effects(reads=tuple(whole(str(each)) for each in given.get("include") or ()))
    elif tool == "web_fetch":
        urls = [text("url")] if "url" in given else _URL.findall(text("prompt"))
        effects = Effects(hosts=tuple(dict.fromkeys(map(_host, urls))), url=" ".join(urls))
        subject = {"url": effects.url}
    elif tool:
        effects = Effects(reads=(place,))
    else:  # An MCP server may change files. The rest ask the user, plan or start sub-agents.
        tool, effects = name.removeprefix("mcp__"), Effects(anywhere=name.startswith("mcp_"))
        return Action(tool, given, effects)
    if tool.startswith("file_"):
        subject = {"path": ", ".join(_short(p, root) for p in (*effects.reads, *effects.writes))}
    rest = {key: each for key, each in given.items() if key not in _PATH_KEYS}
    if name == "apply_patch":
        rest["patch"] = rest.pop("command")
    action = Action(tool, subject | {"as": name}, effects)
    kept = {} if action.has_secret_file and effects.writes else rest
    return action._replace(arguments=kept | action.arguments)


def _short(path: str, root: Path) -> str:
    return os.path.relpath(path, root) if within(os.path.normpath(path), str(root)) else path


def _host(url: str) -> str:
    try:
        return hosts.destination(url.rstrip(".,;!?)"))
    except ValueError as error:
        raise UsageError(f"The address cannot be judged: {error}.") from error


def _is_scratch(agent: Agent, path: str) -> bool:
    own = [user_folder(agent) / name for name in _OWN_NOTES]
    real, temporary = Path(os.path.realpath(path)), Path(tempfile.gettempdir()).resolve()
    in_home = real.is_relative_to(Path.home().resolve())
    return any(real.is_relative_to(folder.resolve()) for folder in own) or (
        real.is_relative_to(temporary) and not in_home
    )


def _named_in(command: str, cwd: str, root: Path) -> tuple[str, ...]:
    """The workspace's paths among its arguments. Nothing can hide a path from it, so a rule
    about reading at least stops a command that names one.
    """
    words = (word for each in shell.parse(command).commands for word in each.args if word.known)
    paths = dict.fromkeys(os.path.join(cwd, word.text.replace(CWD, cwd)) for word in words)
    found = (p for p in paths if os.path.exists(p) and within(os.path.realpath(p), str(root)))
    return tuple(found)
