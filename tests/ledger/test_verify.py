"""Any change to history fails verification, at the right position."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nava.domain.errors import LedgerError
from nava.domain.events import AgentReminded, RestoreAccepted
from nava.ledger import keys
from nava.ledger.ledger import Ledger
from nava.ledger.verify import verify
from tests import servers
from tests.rig import write

COMMITS = [1, 3, 2, 4, 1, 1, 5, 2, 3, 1, 4, 2]
SIZES = list(accumulate([1, *COMMITS]))
SIZE, TABLES = SIZES[-1], ("commits", "stored_events")
some = settings(max_examples=30, suppress_health_check=[HealthCheck.differing_executors])
positions = st.integers(0, SIZE - 1)


pytestmark = pytest.mark.contract


class Store(NamedTuple):
    home: Path
    url: str

    def ledger(self):
        return closing(Ledger(self.home, (), self.url))

    def sql(self, statement, *parameters):
        if self.url:
            return servers.sql(self.url, statement, *parameters)
        with closing(sqlite3.connect(self.home / "ledger.db")) as database, database:
            return database.execute(statement, parameters).fetchall()

    def cut_to(self, size):
        """As if a backup from then were restored."""
        self.sql("DELETE FROM stored_events WHERE originator_version >= ?", size)
        self.sql("DELETE FROM commits WHERE size > ?", size)


@pytest.fixture(scope="module")
def history(tmp_path_factory, database):
    """A ledger of three interleaved runs."""
    store = Store(tmp_path_factory.mktemp("history") / "home", database())
    with store.ledger() as ledger:
        for number, count in enumerate(COMMITS):
            ledger.append(f"run{number % 3}", "main", [AgentReminded(text=str(number))] * count)
    for table in TABLES:
        store.sql(f"CREATE TABLE first_{table} AS SELECT * FROM {table}")
    return store


@contextmanager
def copy_of(history):
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield history._replace(home=shutil.copytree(history.home, Path(folder) / "home"))
        finally:
            if history.url:
                put_back = "DELETE FROM {0}; INSERT INTO {0} SELECT * FROM first_{0}"
                history.sql(";".join(map(put_back.format, TABLES)))


def faults_in(store):
    with store.ledger() as ledger:
        found = [fault.position for fault in verify(ledger).faults]
        in_stretches = [fault.position for fault in verify(ledger, stretch_events=8).faults]
        assert found[:1] == in_stretches[:1]
        return found


def faults_after(history, tamper):
    with copy_of(history) as store:
        tamper(store)
        with store.ledger() as ledger, pytest.raises(LedgerError):
            list(ledger.records())  # Ordinary reads notice too.
            ledger.append("more", "", [AgentReminded(text="x")])
        return faults_in(store)


def state_at(store, position):
    return store.sql("SELECT state FROM stored_events WHERE originator_version = ?", position)[0][0]


def set_state(store, position, state):
    store.sql("UPDATE stored_events SET state = ? WHERE originator_version = ?", state, position)


def flipped(data, at, bit):
    at %= len(data)
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def test_an_untouched_ledger_passes(history):
    assert faults_in(history) == []


def test_several_processes_find_what_one_does(history):
    with copy_of(history) as store, store.ledger() as ledger:
        assert verify(ledger, stretch_events=1) == verify(ledger)
        for position in (2, 8, 20):
            set_state(store, position, state_at(store, position).replace(b"Z", b"Y"))
        assert {fault.position for fault in verify(ledger, stretch_events=1).faults} == {2, 8, 20}


@some
@given(positions, st.integers(0, 400), st.integers(0, 7))
def test_an_edited_envelope(history, position, at, bit):
    def tamper(database):
        set_state(database, position, flipped(state_at(database, position), at, bit))

    assert faults_after(history, tamper) == [position]


@some
@given(positions, st.integers(0, 400))
def test_an_edited_payload(history, position, at):
    def tamper(database):
        query = "SELECT size, first, payloads FROM commits WHERE size > ? ORDER BY size LIMIT 1"
        [(size, first, packed)] = database.sql(query, position)
        lines = zstandard.decompress(packed).split(b"\n")
        lines[position - first] = flipped(lines[position - first], at, 0)
        packed = zstandard.compress(b"\n".join(lines))
        database.sql("UPDATE commits SET payloads = ? WHERE size = ?", packed, size)

    assert faults_after(history, tamper) == [position]


@some
@given(positions)
def test_a_deleted_event(history, position):
    query = "DELETE FROM stored_events WHERE originator_version = ?"
    assert faults_after(history, lambda db: db.sql(query, position)) == [position]


@some
@given(st.lists(positions, min_size=2, max_size=2, unique=True))
def test_two_events_swapped(history, pair):
    def tamper(database):
        first, second = (state_at(database, position) for position in pair)
        set_state(database, pair[0], second)
        set_state(database, pair[1], first)

    assert faults_after(history, tamper) == sorted(pair)


@some
@given(positions, st.booleans())
def test_a_cut_tail(history, position, tidy):
    def tamper(database):
        database.sql("DELETE FROM stored_events WHERE originator_version >= ?", position)
        if tidy and position in SIZES:
            database.cut_to(position)

    assert faults_after(history, tamper)[0] == position


def test_each_restored_older_database(history):
    for size in SIZES[:-1]:
        with copy_of(history) as store:
            store.cut_to(size)
            assert faults_in(store) == [size]


@pytest.mark.parametrize(
    ("statement", "position"),
    [
        ("UPDATE stored_events SET topic = 'x' WHERE originator_version = 7", 7),
        ("UPDATE stored_events SET state = NULL WHERE originator_version = 7", 7),
        ("UPDATE stored_events SET originator_id = 'x' WHERE originator_version = 7", 7),
        (f"INSERT INTO stored_events VALUES ('ledger', {SIZE}, 'x', 'x')", SIZE),
        ("INSERT INTO stored_events VALUES ('other', 1, 'x', 'x')", None),
        ("UPDATE commits SET payloads = NULL WHERE first = 5", 5),
        ("UPDATE commits SET run = 'run0' WHERE first = 5", 5),
        ("UPDATE commits SET hashes = substr(hashes, 2) WHERE first = 5", 5),
        ("DELETE FROM commits WHERE first = 5", 5),
        (
            f"UPDATE commits SET signature = substr(signature, 1, 1) WHERE size = {SIZE}",
            SIZE - COMMITS[-1],
        ),
    ],
)
def test_other_damage(history, statement, position):
    with copy_of(history) as store:
        store.sql(statement)
        assert faults_in(store)[0] == position


def test_history_rewritten_without_the_key_is_found_where_it_begins(history):
    with copy_of(history) as store:
        store.cut_to(11)
        anchor = (path := store.home / "keys" / keys.ANCHOR_FILE).read_bytes()
        with store.ledger() as ledger:
            ledger.accept_restore()
            for _ in range(SIZE):
                ledger.append("run0", "main", [AgentReminded(text="forged")])
        store.sql("UPDATE commits SET signature = ? WHERE size > 11", bytes(64))
        path.write_bytes(anchor)
        assert faults_in(store)[0] == 11


def test_a_missing_anchor_is_a_fault(history):
    with copy_of(history) as store:
        (store.home / "keys" / keys.ANCHOR_FILE).unlink()
        assert faults_in(store) == [None]


@pytest.mark.parametrize("backup_exists", [True, False])
@pytest.mark.long
def test_writers_refuse_a_restored_database_until_the_gap_is_recorded(
    rig, on_sqlite, backup_exists
):
    rig.run()
    backup = (rig.home / "ledger.db").read_bytes() if backup_exists else b""
    rig.run(write("a", "1"))
    assert len(rig.json("runs")) == 2
    kept = rig.yaml(rig.cli("audit", "checkpoint").stdout)
    rig.cli("audit", "verify", "--checkpoint", kept)
    (rig.home / "ledger.db").write_bytes(backup)

    refused = rig.cli("run", "x", "--model", rig.script(write("b", "1")), code=1)
    assert "accept-restore" in refused.stderr
    assert not rig.exists("b")
    assert "not whole" in rig.cli("runs").stderr

    rig.cli("audit", "accept-restore")
    rig.run(*[write("b", str(n)) for n in range(5)])
    assert len(rig.json("runs")) == 1 + backup_exists
    [accepted] = [event for event in rig.events(None) if isinstance(event, RestoreAccepted)]
    assert accepted.lost_checkpoint == kept.read_text()
    # Whoever holds the key can do all that, but not fool a checkpoint that was kept elsewhere.
    assert not rig.json("audit", "verify", "--checkpoint", kept, code=1)["ok"]


def test_accept_restore_does_not_bless_tampering(rig):
    rig.run()
    rig.sql("DELETE FROM stored_events WHERE originator_version = 2")
    assert "damaged" in rig.cli("audit", "accept-restore", code=1).stderr
