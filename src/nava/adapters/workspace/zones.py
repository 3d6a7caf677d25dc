"""The places on this machine that are closed to tools, or that a person has to agree to."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nava.domain.files import portable, within
from nava.domain.secrets import is_secret_file

_CREDENTIALS_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass
    .password-store .vault-token .cargo/credentials .cargo/credentials.toml .config/gcloud
    .config/gh .config/git/credentials .config/rclone .local/share/keyrings
    .cache/huggingface/token Library/Keychains .pg_service.conf .postgresql .config/temporalio
""".split()
_SYSTEM_SECRETS = """
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /etc/environment
""".split()
# Programs obey these as soon as the user opens the folder, enters it, commits or logs in.
_OBEYED_IN_PROJECT = """
    nava.yaml .envrc .mcp.json .pre-commit-config.yaml lefthook.yml .husky .githooks .devcontainer
    .vscode/tasks.json .vscode/settings.json .claude/settings.json .claude/settings.local.json
    .cursor/mcp.json .codex/config.toml .codex/hooks.json .gemini/settings.json
""".split()
_OBEYED_IN_HOME = """
    .profile .bashrc .bash_profile .bash_login .bash_logout .zshenv .zprofile .zshrc .xprofile
    .gitconfig .vimrc .config/git .config/fish .config/nvim .config/autostart .config/systemd
    .local/bin Library/LaunchAgents
""".split()
_HOOKS_PATH = re.compile(r'(?im)^[ \t]*hookspath\s*=\s*"?([^"\n]+)')


class Zones(NamedTuple):
    """Absolute paths."""

    protected: list[str]
    obeyed: list[str]
    own_code: list[str]


def protected_paths(home: Path) -> list[str]:
    """What is never captured, mounted or opened to a tool, even inside a workspace."""
    paths = [home, *(Path.home() / name for name in _CREDENTIALS_IN_HOME)]
    paths += [Path(path) for path in _SYSTEM_SECRETS if os.access(path, os.R_OK)]
    return list(map(_real, paths))


def git_text(path: Path) -> str:
    """Raises OSError for a pipe or a device, which a command may have left in the file's place."""
    if not path.is_file():
        raise FileNotFoundError(path)
    return os.fsdecode(path.read_bytes()).replace("\r\n", "\n")


def obeyed_paths(root: Path, config: Path | None) -> list[str]:
    """Each by its own name, and by that of its target if it is a link."""
    paths = [root / name for name in _OBEYED_IN_PROJECT]
    if within(home := _real(Path.home()), _real(root)):
        paths += [Path(home, name) for name in _OBEYED_IN_HOME]
    with suppress(OSError, ValueError):
        paths += [root / path for path in _HOOKS_PATH.findall(git_text(root / ".git/config"))]
    paths += [config.absolute()] if config else []
    return [name for path in paths for name in (portable(os.path.normpath(path)), _real(path))]


def linked_secrets(root: Path) -> set[str]:
    """Where the secret files at the top of the workspace lead, if they are links."""
    links = (root / name for name in os.listdir(root) if is_secret_file(name))
    return {portable(os.path.relpath(_real(link), root)) for link in links if link.is_symlink()}


def own_code() -> list[str]:
    """NAVA's package, and the environment whose packages and start-up files it runs."""
    return [_real(Path(__file__).parents[2]), _real(Path(sys.prefix))]


def _real(path: Path) -> str:
    return portable(Path(os.path.realpath(path)).as_posix())
