import base64
import hashlib
import json
import random
import shutil
import stat
import subprocess
import sys
from io import BytesIO

import pytest
import zstandard
from blake3 import blake3
from nacl.signing import VerifyKey
from pymerkle import InmemoryTree

from nava.domain.errors import LedgerError
from nava.domain.events import AgentReminded
from nava.ledger.verify import verify
from tests.rig import read, write

pytestmark = pytest.mark.contract


def test_a_stranger_can_check_the_checkpoint_from_the_command_line(rig):
    rig.run(write("a", "1"), read("a"))
    leaves = rig.cli("audit", "log", "--raw").stdout.splitlines()
    name, key_id, key = rig.cli("audit", "key").stdout.strip().split("+", 2)
    text, signature_line = rig.cli("audit", "checkpoint").stdout.split("\n\n")

    public = base64.b64decode(key)
    assert public[0] == 1
    assert hashlib.sha256(name.encode() + b"\n" + public).hexdigest()[:8] == key_id
    dash, signer, signature = signature_line.split()
    signature = base64.b64decode(signature)
    assert (dash, signer, signature[:4].hex()) == ("\u2014", name, key_id)
    VerifyKey(public[1:]).verify(text.encode() + b"\n", signature[4:])

    tree = InmemoryTree("sha256")
    for leaf in leaves:
        tree.append_entry(leaf.encode())
    root = base64.b64encode(tree.get_root()).decode()
    assert text.split("\n") == [name, str(len(leaves)), root]
    assert [json.loads(leaf)["position"] for leaf in leaves] == list(range(len(leaves)))
    assert rig.json("audit", "verify") == {
        "ok": True,
        "events": len(leaves),
        "root": root,
        "faults": [],
    }


def test_an_envelope_gives_nothing_away_and_its_payload_is_salted(rig):
    with rig.ledger() as ledger:
        ledger.append("r", "main", [AgentReminded(text="a secret")] * 2)
        entries = list(ledger.entries("r"))
    (first, line, payload), (second, _, _) = entries
    assert b"secret" not in line
    assert first["digest"] != second["digest"]
    keyed = blake3(payload[64:], key=bytes.fromhex(payload[:64].decode())).digest()
    assert base64.b64decode(first["digest"]) == keyed
    assert base64.b64decode(second["previous"]) == hashlib.sha256(b"\0" + line).digest()
    [(packed,)] = rig.sql("SELECT payloads FROM commits WHERE run = 'r'")
    assert zstandard.decompress(packed).split(b"\n")[0] == payload


def test_first_use_makes_a_private_home(rig):
    rig.cli("runs")
    assert stat.S_IMODE(rig.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((rig.home / "keys").stat().st_mode) == 0o700
    assert stat.S_IMODE((rig.home / "keys/signing.key").stat().st_mode) == 0o600
    assert rig.sql("SELECT version FROM format" if rig.url else "PRAGMA user_version") == [(1,)]


def test_the_anchor_follows_every_commit(rig):
    with rig.ledger() as ledger:
        for _ in range(12):
            ledger.append("r", "main", [AgentReminded(text="x")])
            assert ledger.anchor.read() == ledger.head()[0]


WRITER = """
import sys
from pathlib import Path
from nava.domain.events import AgentReminded
from nava.ledger.ledger import Ledger
ledger = Ledger(Path(sys.argv[1]), (), sys.argv[3])
for n in range(60):
    ledger.append(sys.argv[2] if n % 3 else "shared", "main", [AgentReminded(text=str(n))] * 2)
"""


def test_several_processes_create_and_write_one_ledger_at_once(rig):
    command = [sys.executable, "-c", WRITER, rig.home]
    writers = [subprocess.Popen([*command, name, rig.url]) for name in "abcd"]
    assert [writer.wait(100) for writer in writers] == [0] * 4
    with rig.ledger() as ledger:
        assert verify(ledger)[::2] == (1 + 4 * 120, ())
        assert ledger.anchor.read().size == 1 + 4 * 120
        texts = [record.event.text for record in ledger.records("b")][::2]
        assert texts == [str(n) for n in range(60) if n % 3]


def test_content_is_kept_once_and_survives_a_restart(rig):
    small, large = b"small", random.Random(1).randbytes(3_000_000)
    with rig.ledger() as ledger:
        names = [ledger.content.put(small), ledger.content.put_file(BytesIO(large))]
        assert ledger.content.put(large) == names[1] == blake3(large).hexdigest()
        ledger.append("r", "", [AgentReminded(text="x")])
    with rig.ledger() as ledger:
        assert [ledger.content.get(name) for name in names] == [small, large]
        assert ledger.content.size() < 1.01 * len(large)

    if rig.url:
        rig.sql("UPDATE packs SET data = overlay(data placing 'rot' from 100000) WHERE start = 0")
    else:
        with next((rig.home / "packs").iterdir()).open("r+b") as file:
            file.seek(1_000_000)
            file.write(b"rot")
    with rig.ledger() as ledger:
        with pytest.raises(LedgerError, match="was changed"):
            ledger.content.get(names[1])
        assert names[1] in verify(ledger).faults[0].reason


def test_a_newer_format_is_refused(rig):
    rig.run()
    rig.sql("UPDATE format SET version = 2" if rig.url else "PRAGMA user_version=2")
    assert "Upgrade NAVA" in rig.cli("runs", code=1).stderr


@pytest.mark.parametrize("keep", [0, 100, 5000])
def test_a_damaged_database_is_named_and_left_as_it_is(rig, on_sqlite, keep):
    rig.run(write("a", "1"))
    database = rig.home / "ledger.db"
    damaged = database.read_bytes()[:keep] + b"\xff" * 20_000
    database.write_bytes(damaged)
    for command in (["runs"], ["run", "x", "--model", rig.script(write("b", "1"))]):
        assert "ledger.db" in rig.cli(*command, code=1).stderr
    assert not rig.json("audit", "verify", code=1)["ok"]
    assert database.read_bytes() == damaged
    assert not rig.exists("b")


def test_a_lost_key_is_not_quietly_replaced(rig):
    rig.run()
    shutil.rmtree(rig.home / "keys")
    said = rig.cli("run", "x", "--model", rig.script(), code=1).stderr
    assert ("nava ledger admit" if rig.url else "signing key") in said
    assert rig.url or not (rig.home / "keys").exists()
