import os
import time

import pytest

from tests.adapters.sandbox.bench import serving


@pytest.fixture
def site(rig):
    (folder := rig.base / "site").mkdir()
    (folder / "page").write_text("served")
    with serving(folder) as server:
        yield server


@pytest.fixture
def marker():
    """A sleep that no other process on the machine has."""
    return f"300.{os.getpid()}{time.monotonic_ns()}"
