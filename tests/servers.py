"""A real PostgreSQL and a real Temporal, on loopback, each in a scratch folder."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

_DEBIANS = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
_PATH = os.pathsep.join([os.environ.get("PATH", ""), *_DEBIANS])
INITDB = shutil.which("initdb", path=_PATH)
TEMPORAL = shutil.which(os.environ.get("NAVA_TEST_TEMPORAL", "temporal"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="nava-pg-", dir="/tmp")), free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._names = itertools.count()
        if self._user:
            shutil.chown(self.folder, self._user)
        self._do("initdb", "--no-sync", "-U", "nava", "-A", "trust", "-E", "UTF8", "--no-locale")
        with (self.folder / "postgresql.conf").open("a") as file:
            file.write(f"port={self.port}\nlisten_addresses='127.0.0.1'\n")
            file.write("unix_socket_directories=''\n")
        self.start()

    def _do(self, program, *arguments):
        command = [Path(INITDB).resolve().with_name(program), "-D", self.folder, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._do("pg_ctl", "start", "-w", "-l", self.folder / "log")

    def stop(self, mode="immediate"):
        """As in a crash, unless the mode is `fast`."""
        self._do("pg_ctl", "stop", "-w", "-m", mode)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://nava@127.0.0.1:{self.port}/{database}"

    def database(self, template="template0"):
        """The address of a new one."""
        name = f"ledger{next(self._names)}"
        sql(self.url("postgres"), f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


def sql(url, statement, *parameters):
    import psycopg

    with psycopg.connect(url, autocommit=True, options="-c search_path=nava") as connection:
        cursor = connection.execute(statement.replace("?", "%s"), parameters or None)
        return cursor.fetchall() if cursor.description else []


class Temporal:
    def __init__(self):
        self.address = f"127.0.0.1:{(port := free_port())}"
        self._folder = tempfile.TemporaryDirectory()
        self._command = [
            *(TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1"),
            *("--port", str(port), "--db-filename", f"{self._folder.name}/temporal.db"),
        ]
        self.start()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, env={"HOME": self._folder.name}, **quiet)
        deadline = time.monotonic() + 60
        while self.cli("operator", "namespace", "describe", "-n", "default").returncode:
            assert time.monotonic() < deadline and self._process.poll() is None
            time.sleep(0.1)

    def cli(self, *arguments):
        command = [TEMPORAL, *arguments, "--address", self.address]
        env = {"HOME": self._folder.name}
        return subprocess.run(command, capture_output=True, text=True, env=env)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def stored(self):
        """Every byte that it keeps."""
        return b"".join(path.read_bytes() for path in Path(self._folder.name).glob("temporal.db*"))

    def close(self):
        self.stop()
        self._folder.cleanup()
