"""What git needs, to do in the sandbox what it would do outside."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from nava.adapters.sandbox import host

_WANTED = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|excludesfile))$"


def write_settings(root: Path, tmp: Path) -> None:
    """The user's git settings can hold tokens, so the sandbox gets only what commits need."""
    lines = [b"[user]\nname = NAVA\nemail = nava@localhost\n"]
    ignores = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    found = _git(root, root, "config", "--global", "--includes", "--null", "--get-regexp", _WANTED)
    for setting in filter(None, found.split(b"\0")):
        key, _, value = setting.partition(b"\n")
        quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
        lines.append(b'[%s]\n%s = "%s"\n' % (*key.split(b"."), quoted))
        if key == b"core.excludesfile":
            ignores = Path(os.path.expanduser(os.fsdecode(value)))
    with suppress(OSError):
        (tmp / ".gitignore-global").write_bytes(ignores.read_bytes())
        lines.append(b"[core]\nexcludesfile = /tmp/.gitignore-global\n")
    (tmp / ".gitconfig").write_bytes(b"".join(lines))


def tracks(root: Path, folder: str) -> bool:
    return bool(_git(root, Path(folder), "-c", "core.fsmonitor=", "ls-files"))


def _git(root: Path, folder: Path, *arguments: str) -> bytes:
    git = host.find_program("git", root)
    return (
        subprocess.run([git, "-C", folder, *arguments], capture_output=True).stdout if git else b""
    )
