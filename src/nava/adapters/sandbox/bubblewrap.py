"""Commands in bubblewrap: no network, no privileges, and only the files of mounts.py."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nava.adapters.sandbox import host
from nava.adapters.sandbox.mounts import Mounts
from nava.adapters.sandbox.process import Process
from nava.domain.interrupt import Interrupt
from nava.domain.ports import CommandResult, Confinement
from nava.domain.settings import SandboxSettings

ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
TEARDOWN_S = 5
_SCRATCH_ENV = {
    "TMPDIR": "/tmp",
    "XDG_CACHE_HOME": "/tmp/.cache",
    "npm_config_cache": "/tmp/.cache/npm",
    "npm_config_update_notifier": "false",
    "GIT_CONFIG_GLOBAL": "/tmp/.gitconfig",
}


class Bubblewrap:
    name: str | None = "bubblewrap"

    def __init__(
        self,
        program: str,
        root: Path,
        protected: Sequence[str],
        settings: SandboxSettings,
        interrupt: Interrupt,
    ) -> None:
        self._program = program
        self._root = root
        self._settings = settings
        self._interrupt = interrupt
        self._scratch = tempfile.TemporaryDirectory(prefix="nava-", ignore_cleanup_errors=True)
        scratch = Path(self._scratch.name)
        (scratch / ".gitconfig").write_bytes(_git_settings(root))
        self._mounts = Mounts(root, scratch, protected, settings.readable)

    def close(self) -> None:
        self._scratch.cleanup()

    def run(self, command: str, confinement: Confinement, timeout_s: float) -> CommandResult:
        reader, writer = os.pipe()
        with open(reader, "rb") as info:
            try:
                argv = [self._program, *ISOLATION, *self._mounts.arguments(confinement)]
                argv += ["--chdir", str(self._root), "--info-fd", str(writer)]
                env = host.environment(self._root, self._settings.pass_env) | _SCRATCH_ENV
                shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
                argv += ["--", shell, "-c", f"exec </dev/null; {command}"]
                process = Process(argv, Path("/"), env, pass_fds=[writer])
            finally:
                os.close(writer)
            init = _open_init(info.read())
        ending = process.wait(timeout_s, self._interrupt)
        exit_code = process.stop()
        if init is not None:
            select.select([init], [], [], TEARDOWN_S)
            os.close(init)
        return CommandResult(process.output(), exit_code, ending, sandboxed=True)


def _open_init(info: bytes) -> int | None:
    """A handle on the sandbox's first process, which the kernel ends only after all the others."""
    with suppress(ValueError, OSError, AttributeError):
        return os.pidfd_open(json.loads(info)["child-pid"])
    return None


def _git_settings(root: Path) -> bytes:
    """The user's git settings can hold tokens, so the sandbox gets only what commits need."""
    lines = [b"[user]\nname = NAVA\nemail = nava@localhost\n"]
    if git := host.find_program("git", root):
        wanted = r"^(user\.(name|email)|init\.defaultbranch|core\.autocrlf)$"
        argv = [git, "config", "--global", "--includes", "--null", "--get-regexp", wanted]
        found = subprocess.run(argv, cwd=root, capture_output=True, check=False).stdout
        for setting in filter(None, found.split(b"\0")):
            key, _, value = setting.partition(b"\n")
            quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
            lines.append(b'[%s]\n%s = "%s"\n' % (*key.split(b"."), quoted))
    return b"".join(lines)
