import os
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from nava.adapters.models.keys import ADDRESS_NAMES
from nava.domain.model_settings import USUAL_KEYS
from tests import servers
from tests.adapters.models.vendor_server import VENDORS, VendorServer
from tests.chat_server import ChatServer
from tests.rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.


@pytest.fixture(scope="session", autouse=True)
def no_real_model():
    """No test finds the user's keys, and every vendor's address is a port that refuses."""
    with socket.socket() as deaf, pytest.MonkeyPatch.context() as patch:
        deaf.bind(("127.0.0.1", 0))
        for name in ADDRESS_NAMES.values():
            patch.setenv(name, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        for names in USUAL_KEYS.values():
            for name in names:
                patch.delenv(name, raising=False)
        yield


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("contract") and "database" in metafunc.fixturenames:
        kinds = ["sqlite", pytest.param("postgresql", marks=pytest.mark.long)]
        metafunc.parametrize("database", kinds, indirect=True, scope="module")


@pytest.fixture(scope="module")
def database(request):
    """Makes a new database and gives its address, which for SQLite is empty."""
    if getattr(request, "param", os.environ.get("NAVA_TEST_LEDGER")) == "postgresql":
        return request.getfixturevalue("postgres").database
    return str


@pytest.fixture
def rig(tmp_path, monkeypatch, database, caplog):
    rig = Rig(tmp_path.resolve())
    (rig.user_home / ".gitconfig").write_text(
        "[user]\nname = Tester\nemail = tester@example.test\n"
    )
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("GIT_", "NAVA_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(rig.user_home))
    monkeypatch.setenv("NAVA_HOME", str(rig.home))
    # The machine's own engine and keyring are never touched.
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if url := database():
        rig.share(url)
    yield rig
    for record in caplog.get_records("call"):  # NAVA only logs what an observer raises.
        if record.name == "nava" and record.exc_info:
            raise record.exc_info[1]


@pytest.fixture
def on_sqlite(rig):
    if rig.url:
        pytest.skip("is about SQLite's own files")


def _running(kind, program):
    if not (program or os.environ.get("CI")):
        pytest.skip(f"needs {kind.__name__}")
    with closing(kind()) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    yield from _running(servers.Postgres, servers.INITDB)


@pytest.fixture(scope="session")
def temporal():
    yield from _running(servers.Temporal, servers.TEMPORAL)


@pytest.fixture
def no_sandbox(rig):
    rig.home.mkdir(exist_ok=True)
    (rig.home / "nava.yaml").write_text("sandbox: {kind: none}")


@pytest.fixture
def bubblewrap_refused(rig, monkeypatch):
    """As on a system that has bubblewrap but refuses it namespaces."""
    program = rig.base / "bin" / "bwrap"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running
        running.shutdown()


@pytest.fixture(params=VENDORS)
def vendor(request, rig):
    """A strict server of each kind in turn. Name fewer with an indirect parameter."""
    with VendorServer(request.param) as running:
        yield running
        running.shutdown()
    assert running.faults == []
