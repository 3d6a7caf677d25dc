"""Commands under Landlock and seccomp, for where bubblewrap is missing or refused."""

import marshal
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from nava.adapters.sandbox import git_view, host
from nava.adapters.sandbox.grants import granted
from nava.adapters.sandbox.landlock import kernel, launcher, referee, rules, seccomp
from nava.adapters.sandbox.landlock.numbers import PROCESSORS
from nava.adapters.sandbox.paths import Reach, reach_of, topmost
from nava.adapters.sandbox.process import Process
from nava.domain.files import under
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement, Power
from nava.domain.settings import SandboxSettings

# The launcher gets its code from NAVA's memory: the files may be where a command can change them.
_MODULES = [
    (each.__name__, each.__loader__.get_code(each.__name__))  # type: ignore[union-attr]
    for each in (kernel, referee, launcher)
]
_CLOSE_ON_EXEC = 1
_BOOT = """\
import marshal, sys
with open(int(sys.argv[1]), "rb") as file:
    modules, plan = marshal.loads(file.read())
for name, code in modules:
    module = sys.modules[name] = type(sys)(name)
    exec(code, vars(module))
module.main(**plan)
"""


def unsupported() -> str:
    """Why this machine cannot have the sandbox, or nothing."""
    if os.uname().machine not in PROCESSORS or sys.maxsize < 2**32:
        return f"it needs a 64-bit Python on {' or '.join(PROCESSORS)}"
    if rules.kernel_abi() < rules.TRUNCATE_ABI:
        return "it needs Linux 6.2 or later, with Landlock turned on"
    return ""


class Landlock:
    name: str | None = "landlock"

    def __init__(
        self,
        root: Path,
        protected: Sequence[str],
        settings: SandboxSettings,
        interrupt: Interrupt,
        abi: int | None = None,  # To use less than the kernel has.
    ) -> None:
        self._root, self._protected = root, protected
        self._settings, self._interrupt = settings, interrupt
        self._abi = abi or rules.kernel_abi()
        self._python = host.python(_BOOT)
        self._scratch = tempfile.TemporaryDirectory(prefix="nava-", ignore_cleanup_errors=True)
        self._tmp = os.path.realpath(self._scratch.name)
        self._readable = topmost(map(os.path.realpath, host.readable(root, settings.readable)))
        git_view.write_settings(root, Path(self._tmp), self._tmp)

    def close(self) -> None:
        self._scratch.cleanup()

    def lacks(self, confinement: Confinement) -> Sequence[Power]:
        reach = self._reach(confinement)
        needs: dict[Power, object] = {
            "hide": any(under(path, reach.writable) for path in (*reach.hidden, *reach.protected)),
            "guard": reach.guarded,
            "stand_in": any(under(p, [*reach.readable, *reach.writable]) for p in reach.stand_ins),
        }
        return tuple(power for power, needed in needs.items() if needed)

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        reach = self._reach(confinement)
        # Closing a path stops new files in each folder above it. Only NAVA's own are worth that.
        closable = [p for p in (*reach.hidden, *reach.stand_ins) if not under(p, reach.writable)]
        writable = [self._tmp, *rules.around(reach.writable, reach.protected)]
        env = host.environment(self._root, self._settings.pass_env)
        env |= host.scratch_variables(self._tmp)
        numbers = PROCESSORS[processor := os.uname().machine][1]
        with granted(confinement) as (variables, proxy), ExitStack() as stack:
            ruleset = rules.ruleset(self._abi, reach.readable, writable, closable + reach.protected)
            stack.callback(os.close, ruleset)
            plan = {
                "argv": [host.shell(), "-c", command],
                "env": env | variables,
                "ruleset": ruleset,
                "program": seccomp.program(processor, self._abi, proxy is not None),
                "numbers": numbers,
                "writable": writable,
                "proxy_port": proxy.port if proxy else 0,
            }
            # conda's Python is built without os.memfd_create.
            memory = kernel.system_call(numbers["memfd_create"], b"plan", _CLOSE_ON_EXEC)
            file = stack.enter_context(open(memory, "w+b"))
            file.write(marshal.dumps((_MODULES, plan)))
            file.seek(0)
            argv, passed = [*self._python, str(file.fileno())], [file.fileno(), ruleset]
            return _Launched(argv, self._root, _launcher_env(), self._interrupt, passed, proxy)

    def _reach(self, confinement: Confinement) -> Reach:
        return reach_of(confinement, self._root, self._readable, self._protected)


def _launcher_env() -> dict[str, str]:
    """What Python needs to start and to encode names as NAVA does. It starts in the workspace."""
    libraries = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    env = {name: os.environ.get(name, "") for name in ("LANG", "LC_ALL", "LC_CTYPE")}
    return env | {"LD_LIBRARY_PATH": ":".join(libraries)}


class _Launched(Process):
    def _kill(self) -> None:
        if self._child.returncode is None:
            with suppress(OSError):
                os.kill(self._child.pid, signal.SIGTERM)
