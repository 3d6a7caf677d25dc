import os
import subprocess
import sys

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked

from nava.adapters.vault import Vault, VaultEntry
from nava.domain.errors import NavaError, UsageError

VALUE = "made-up välue\nof two lines"


class OwnKeyring(KeyringBackend):
    priority = 0.1

    def __init__(self):
        self.stored, self.locked = {}, False

    def get_password(self, service, username):
        if self.locked:
            raise KeyringLocked
        return self.stored.get((service, username))

    def set_password(self, service, username, password):
        if self.locked:
            raise KeyringLocked
        self.stored[service, username] = password


@pytest.fixture(autouse=True)
def use_keyring(monkeypatch):
    """No test may reach the machine's own keyring."""

    def use(backend):
        monkeypatch.setenv("PYTHON_KEYRING_BACKEND", backend)
        keyring.set_keyring(keyring.core.load_env())
        return keyring.get_keyring()

    use("keyring.backends.fail.Keyring")
    yield use
    use("keyring.backends.fail.Keyring")


@pytest.fixture
def ring(use_keyring):
    return use_keyring(f"{__name__}.OwnKeyring")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "keys"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def python(code, *arguments):
    start = "import sys, pathlib; from nava.adapters.vault import Vault\n"
    start += "vault = Vault(pathlib.Path(sys.argv[1]))\n"
    return subprocess.Popen([sys.executable, "-c", start + code, *map(str, arguments)])


@pytest.mark.parametrize("backend", ["fail", "null"])
def test_without_a_keyring_the_key_is_in_a_private_file(folder, use_keyring, backend):
    use_keyring(f"keyring.backends.{backend}.Keyring")
    Vault(folder).set("TOKEN", VALUE, ["https://API.example.test/", "*.example.test:8443"])
    entry = Vault(folder).entries()["TOKEN"]
    assert entry == VaultEntry(VALUE, ("api.example.test", "*.example.test:8443"))
    assert "made-up" not in f"{entry} {entry!r}"
    assert Vault(folder).key_place() == f"the file {folder / 'vault.key'}"
    assert not any(b"made-up" in data or b"TOKEN" in data for data in contents(folder).values())
    assert folder.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


def test_with_a_keyring_no_key_is_on_disk(folder, ring):
    vault = Vault(folder)
    for name, value in [("A", "first"), ("B", "second"), ("A", "third")]:
        vault.set(name, value, [])
    assert (vault.remove("B"), vault.remove("B")) == (True, False)
    assert Vault(folder).entries() == {"A": ("third", ())}
    assert (vault.key_place(), list(contents(folder))) == ("the OS keyring", ["vault"])


@pytest.mark.parametrize("trouble", ["locked", "lost", "gone"])
def test_trouble_with_the_keyring_never_brings_a_new_key(folder, ring, use_keyring, trouble):
    Vault(folder).set("A", VALUE, [])
    before, vault = contents(folder), Vault(folder)
    ring.locked = trouble == "locked"
    if trouble == "lost":
        ring.stored.clear()
    if trouble == "gone":
        use_keyring("keyring.backends.fail.Keyring")
    for action in (vault.entries, lambda: vault.set("B", VALUE, []), lambda: vault.remove("A")):
        with pytest.raises(NavaError, match="OS keyring"):
            action()
    assert contents(folder) == before


def test_a_locked_keyring_is_not_taken_for_none(folder, ring):
    ring.locked = True
    with pytest.raises(NavaError, match="Unlock it"):
        Vault(folder).set("A", VALUE, [])
    assert contents(folder) == {}


def test_a_key_in_a_file_stays_there_when_a_keyring_appears(folder, use_keyring):
    Vault(folder).set("A", VALUE, [])
    ring = use_keyring(f"{__name__}.OwnKeyring")
    Vault(folder).set("B", VALUE, [])
    assert (list(Vault(folder).entries()), ring.stored) == (["A", "B"], {})


@pytest.mark.parametrize("name", ["vault", "vault.key"])
@pytest.mark.parametrize("keep", [0, -1])
def test_damage_is_reported_and_nothing_is_overwritten(folder, name, keep):
    Vault(folder).set("A", VALUE, [])
    (folder / name).write_bytes((folder / name).read_bytes()[:keep])
    before = contents(folder)
    with pytest.raises(NavaError, match="damaged"):
        Vault(folder).set("B", VALUE, [])
    assert contents(folder) == before


def test_a_failed_write_leaves_the_old_vault(folder, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Vault(folder).set("A", VALUE, [])
    with monkeypatch.context() as patch, pytest.raises(NavaError, match="No space"):
        patch.setattr(os, "fsync", full)
        Vault(folder).set("B", VALUE, [])
    Vault(folder).set("C", VALUE, [])
    assert list(Vault(folder).entries()) == ["A", "C"]


@pytest.mark.parametrize(
    ("name", "value", "hosts"),
    [
        *((name, VALUE, []) for name in ["", "1A", "A=made-up", "A\n", "PATH", "LD_PRELOAD"]),
        *(("A", value, []) for value in ["abc", "  a \n", "abc\0d", "abc\udc80", "é" * 32769]),
        *(("A", VALUE, [host]) for host in ["", "a b", "u:made-up@h.test"]),
    ],
    ids=lambda each: ascii(each)[:12],
)
def test_bad_input_is_refused_without_showing_it(folder, name, value, hosts):
    with pytest.raises(UsageError) as refusal:
        Vault(folder).set(name, value, hosts)
    assert "made-up" not in str(refusal.value) and not folder.exists()


def test_processes_that_write_at_once_lose_nothing(folder):
    code = "for n in range(10): vault.set(f'{sys.argv[2]}{n}', 'made-up', [])"
    writers = [python(code, folder, name) for name in "ABC"]
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    assert len(Vault(folder).entries()) == 30


def test_no_vault_costs_no_import(folder):
    code = "had = set(sys.modules); assert vault.entries() == {} and set(sys.modules) == had\n"
    code += "assert not had & {'keyring', 'nacl', 'filelock'}"
    assert python(code, folder).wait(60) == 0
    assert not folder.exists()
