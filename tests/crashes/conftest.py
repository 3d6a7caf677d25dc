"""NAVA_CRASHES=N selects the long run: every write is failed, and N processes are killed."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.crashes.forker import Forker

pytest.register_assert_rewrite("tests.crashes.checks", "tests.crashes.scenes")


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    library, source = tmp_path_factory.mktemp("shim") / "faults.so", Path(__file__).parent
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, source / "faults.c", "-ldl"], check=True
    )
    return library


@pytest.fixture
def forker(rig, shim):
    with closing(Forker(rig, shim)) as running:
        yield running
