"""What git needs, to do in the sandbox what it would do outside."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nava.adapters.sandbox import host

PER_COMMAND = "/.nava"  # Where a sandbox may show settings that hold for one command.
_WANTED = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|excludesfile))$"


def write_settings(root: Path, tmp: Path, seen_as: str = "/tmp") -> None:
    """The user's git settings can hold tokens, so the sandbox gets only what commits need."""
    settings = {b"user.name": b"NAVA", b"user.email": b"nava@localhost"} | _users_settings(root)
    (tmp / ".gitignore-global").write_bytes(_ignores(settings))
    settings[b"core.excludesfile"] = os.fsencode(f"{seen_as}/.gitignore-global")
    settings[b"core.attributesfile"] = b"/dev/null"  # Git warns if it finds the usual one closed.
    settings[b"include.path"] = f"{PER_COMMAND}/config".encode()
    (tmp / ".gitconfig").write_bytes(b"".join(_setting(*each) for each in settings.items()))


def users_ignores(root: Path) -> bytes:
    return _ignores(_users_settings(root))


def _users_settings(root: Path) -> dict[bytes, bytes]:
    found = _git(root, root, "config", "--global", "--includes", "--null", "--get-regexp", _WANTED)
    return dict(setting.partition(b"\n")[::2] for setting in found.split(b"\0") if setting)


def _ignores(settings: dict[bytes, bytes]) -> bytes:
    file = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    if named := settings.get(b"core.excludesfile"):
        file = Path(os.path.expanduser(os.fsdecode(named)))
    with suppress(OSError):
        return file.read_bytes()
    return b""


def _setting(key: bytes, value: bytes) -> bytes:
    quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'[%s]\n%s = "%s"\n' % (*key.split(b"."), quoted)


def tracks(root: Path, folder: str) -> bool:
    return bool(_git(root, Path(folder), "ls-files"))


def tracked(root: Path, repository: Path, names: Sequence[str]) -> set[str]:
    listed = _git(root, repository, "ls-files", "-z")
    return set(names).intersection(os.fsdecode(listed).split("\0"))


def filtered(root: Path, repository: Path, names: Sequence[str]) -> set[str]:
    """The files whose filter the repository sets or unsets, which no global setting overrides."""
    said = _git(root, repository, "check-attr", "-z", "--all", "--", *names)
    fields = os.fsdecode(said).split("\0")
    return {name for name, key in zip(fields[::3], fields[1::3], strict=False) if key == "filter"}


def _git(root: Path, folder: Path, *arguments: str) -> bytes:
    git = host.find_program("git", root)
    if git is None:
        return b""
    argv = [git, "-C", str(folder), "-c", "core.fsmonitor=", *arguments]
    return subprocess.run(argv, capture_output=True).stdout
