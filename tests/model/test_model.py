"""spin tries every interleaving of gateway.pml."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.rig import needs

pytestmark = needs(shutil.which("spin") and shutil.which("cc"), "spin and a C compiler")

FAULTS = {  # Each, and what spin must say of it.
    "NO_INTENT": "assertion violated intent",
    "RUN_AGAIN": "assertion violated ((effects",
    "ANY_APPROVAL": "ever_approved",
    "NO_LOCKS": "assertion violated (at[other]",
    "NO_LAST_LOOK": "under_kill",
    "TRUST_THE_FOLD": "before_kill",
    "DEAD_HOLD_LOCKS": "pan:1: invalid end state",
}


def search(folder, *flags):
    """spin's report. It exits with 0 whatever it finds."""
    shutil.copy(Path(__file__).with_name("gateway.pml"), folder)
    for command in (
        ["spin", *flags, "-a", "gateway.pml"],
        ["cc", "-w", "-DSAFETY", "-o", "pan", "pan.c"],
        ["./pan", "-n", "-w19"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_no_interleaving_breaks_a_guarantee(tmp_path):
    report = search(tmp_path)
    assert "errors: 0" in report, report
    assert "Search not completed" not in report and "depth too small" not in report, report


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(tmp_path, fault):
    report = search(tmp_path, f"-D{fault}")
    assert "errors: 1" in report and FAULTS[fault] in report, report
