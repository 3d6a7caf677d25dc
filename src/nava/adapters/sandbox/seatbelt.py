"""Commands under macOS's Seatbelt, through sandbox-exec. This has never run on a Mac."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from nava.adapters.sandbox import git_view, host
from nava.adapters.sandbox.grants import granted
from nava.adapters.sandbox.paths import Reach, reach_of
from nava.adapters.sandbox.process import GROUP_WATCH, Process
from nava.domain.files import under
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement, Power
from nava.domain.settings import SandboxSettings

PROGRAM = "/usr/bin/sandbox-exec"
# Not all of /System, which holds every user's files under Volumes/Data.
_SYSTEM = """
    /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple
    /Library/Developer /Library/Frameworks /Library/Java /Applications/Xcode.app /private/etc
    /private/var/select /private/var/db/timezone /private/var/db/dyld
""".split()
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""


class Seatbelt:
    name: str | None = "seatbelt"

    def __init__(
        self, root: Path, protected: Sequence[str], settings: SandboxSettings, interrupt: Interrupt
    ) -> None:
        self._root, self._protected = root, protected
        self._settings, self._interrupt = settings, interrupt
        self._scratch = tempfile.TemporaryDirectory(prefix="nava-", ignore_cleanup_errors=True)
        self._tmp = os.path.realpath(self._scratch.name)
        self._readable = [*_SYSTEM, *map(os.path.realpath, host.readable(root, settings.readable))]
        git_view.write_settings(root, Path(self._tmp), self._tmp)

    def close(self) -> None:
        self._scratch.cleanup()

    def lacks(self, confinement: Confinement) -> Sequence[Power]:
        return ("stand_in",) if self._reach(confinement).stand_ins else ()

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        env = host.environment(self._root, self._settings.pass_env)
        env |= host.scratch_variables(self._tmp)
        with granted(confinement) as (variables, proxy):
            argv = self.arguments(confinement, proxy.port if proxy else None)
            argv += [host.shell(), "-c", GROUP_WATCH + command]
            return Process(argv, self._root, env | variables, self._interrupt, proxy=proxy)

    def _reach(self, confinement: Confinement) -> Reach:
        return reach_of(confinement, self._root, self._readable, self._protected)

    def arguments(self, confinement: Confinement, proxy_port: int | None) -> list[str]:
        """The last rule that matches decides. Paths are parameters, so none can become a rule."""
        reach = self._reach(confinement)
        lines, parameters = [_BASE], list[str]()

        def rule(action: str, paths: Iterable[str], match: str = "subpath") -> None:
            for path in paths:
                lines.append(f'({action} ({match} (param "P{len(parameters)}")))')
                parameters.append(f"-DP{len(parameters)}={path}")

        writable = [self._tmp, *reach.writable]
        rule("allow file-read* file-map-executable", [*reach.readable, *writable])
        for path in sorted({*writable, *reach.guarded}):  # A folder comes before what it holds.
            rule(f"{'deny' if path in reach.guarded else 'allow'} file-write*", [path])
        closed = [*reach.hidden, *reach.protected, *reach.stand_ins]
        rule("deny file-read* file-write*", closed)
        # Rules go by path, so renaming a folder above would lift them.
        above = {str(folder) for path in (*closed, *reach.guarded) for folder in Path(path).parents}
        rule("deny file-write-unlink", sorted(f for f in above if under(f, writable)), "literal")
        if proxy_port:
            lines.append(f'(allow network-outbound (remote tcp "localhost:{proxy_port}"))')
            lines.append('(allow mach-lookup (global-name "com.apple.trustd.agent"))')
        return [PROGRAM, "-p", "\n".join(lines), *parameters, "--"]
