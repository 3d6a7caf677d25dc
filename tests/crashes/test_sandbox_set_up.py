"""bubblewrap ties a command to its parent's life only once the sandbox is set up."""

import signal
import subprocess
import sys

from tests.crashes import checks
from tests.rig import sandboxed

PROGRAM = """
import signal
from pathlib import Path
from nava.adapters.sandbox.best import BestSandbox
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Confinement
from nava.domain.settings import SandboxSettings

sandbox = BestSandbox(Path.cwd(), [], SandboxSettings(), Interrupt(), print)
assert sandbox.name == "bubblewrap"
sandbox.start("sleep 10", Confinement())
signal.raise_signal(signal.SIGKILL)
"""


@sandboxed
def test_a_kill_while_the_sandbox_is_set_up_leaves_no_command_running(rig):
    for _ in range(3):
        killed = subprocess.run([sys.executable, "-c", PROGRAM], cwd=rig.workspace)
        assert killed.returncode == -signal.SIGKILL
        checks.ended_cleanly(rig, "")
