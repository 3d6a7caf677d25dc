"""Claims that hold across machines. Each is a lease, which its process renews while it lives.

A claim that has lapsed can be taken, under the ledger's write lock. Every write checks its
writer's claims under the same lock, so one that was only frozen finds out before it adds anything.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout

from nava.domain.errors import LedgerError, Replaced
from nava.ledger.postgres.line import Line
from nava.ledger.postgres.transaction import Transaction
from nava.ledger.recorder import Cursor, Recorder

BEAT_S = 0.1
RENEWALS_PER_TERM = 5
EVERYTHING = "*"  # While this is claimed, nobody else can claim anything.

SCHEMA = (
    """CREATE TABLE claims (name TEXT PRIMARY KEY, token TEXT NOT NULL, process TEXT NOT NULL,
       renewed timestamptz NOT NULL DEFAULT clock_timestamp(), term_s float NOT NULL,
       unwanted boolean NOT NULL DEFAULT false)""",
)
# By the server's clock. Nobody could renew while it was down, so each term begins again with it.
_LIVE = """(term_s > 0 AND greatest(renewed, pg_postmaster_start_time())
    > clock_timestamp() - make_interval(secs => term_s))"""
_RENEW = """UPDATE claims SET renewed = clock_timestamp()
    WHERE token = ANY(string_to_array(?, ' ')) RETURNING token, unwanted"""
_REPLACED = (
    "This process was silent for longer than ledger.lease_s, and another has taken over its work. "
    "It records nothing more. To see how things stand: nava runs"
)


def _now() -> tuple[float, float]:
    """The first clock stands still while a machine sleeps, and the second can be set back."""
    return time.monotonic(), time.time()


@dataclass
class Lease:
    term_s: float
    stop: Callable[[], object]
    token: str = field(default_factory=lambda: os.urandom(8).hex())
    renewed: tuple[float, float] = field(default_factory=_now)  # From before it was asked for.
    lost: bool = False

    def age_s(self) -> float:
        return max(now - then for now, then in zip(_now(), self.renewed, strict=True))


class Pulse:
    """While a process has leases, it renews them, and listens for events outside any run."""

    def __init__(self, recorder: Recorder, line: Line, folder: Path) -> None:
        self.leases: dict[str, Lease] = {}  # By token.
        self.process = os.urandom(8).hex()
        self._recorder, self._line, self._folder = recorder, line, folder
        self._alive = FileLock(folder / f"{self.process}.process", thread_local=False)
        self._alive.acquire()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._over.set()
        self._thread.join()
        self._line.close()
        self._alive.release()
        Path(self._alive.lock_file).unlink(missing_ok=True)

    def _beat(self) -> None:
        while not self._over.wait(BEAT_S):
            with suppress(LedgerError):  # The next beat tries again.
                if leases := list(self.leases.values()):
                    [(size,)] = self._line.query("SELECT max(size) FROM commits WHERE run = ''")
                    self._recorder.outside = size
                if any(each.age_s() > each.term_s / RENEWALS_PER_TERM for each in leases):
                    self.renew(leases, self._line.query)

    def renew(self, leases: list[Lease], query: Callable[..., list[tuple[str, bool]]]) -> None:
        asked, kept = _now(), dict(query(_RENEW, " ".join(each.token for each in leases)))
        for lease in leases:
            if lease.token in kept:
                lease.renewed = asked
            elif self.leases.pop(lease.token, None):  # And was not given up meanwhile.
                lease.lost = True
            if lease.lost or kept.get(lease.token):
                lease.stop()

    def end_terms_of_the_dead(self) -> None:
        """A process of this home that has ended is known at once, by its lock file."""
        for path in self._folder.glob("*.process"):
            with suppress(Timeout), FileLock(path, blocking=False):
                self._recorder.query("UPDATE claims SET term_s = 0 WHERE process = ?", path.stem)
                path.unlink(missing_ok=True)


class Leases:
    """The claims of one holder. If it loses any, it can write nothing until it has let that go."""

    def __init__(
        self, recorder: Recorder, pulse: Pulse, term_s: float, stop: Callable[[], object]
    ) -> None:
        self._recorder, self._pulse = recorder, pulse
        self._term_s, self._stop = term_s, stop
        self._held: dict[str, Lease] = {}

    def take(self, name: str) -> bool:
        def work(cursor: Cursor) -> bool | None:
            cursor.execute(f"DELETE FROM claims WHERE name IN (?, ?) AND NOT {_LIVE}", names)
            cursor.execute("SELECT name, token FROM claims WHERE name IN (?, ?)", names)
            others = {name for name, token in cursor.fetchall() if token not in own}
            if others:
                return None if EVERYTHING in others else False
            cursor.execute(
                "INSERT INTO claims (name, token, process, term_s) VALUES (?,?,?,?) "
                "ON CONFLICT DO NOTHING",
                (name, lease.token, self._pulse.process, lease.term_s),
            )
            return True

        if name in self._held:
            return False
        names, lease = (name, EVERYTHING), Lease(self._term_s, self._stop)
        own = {lease.token, *(each.token for each in list(self._held.values()))}
        if not (taken := self._recorder.write(work)):
            self._pulse.end_terms_of_the_dead()
            while (taken := self._recorder.write(work)) is None:
                time.sleep(BEAT_S)
                self._pulse.end_terms_of_the_dead()
        if taken:
            self._held[name] = self._pulse.leases[lease.token] = lease
        return taken

    def drop(self, name: str) -> None:
        lease = self._held.pop(name)
        self._pulse.leases.pop(lease.token, None)
        with suppress(LedgerError):  # Then it lapses.
            statement = "DELETE FROM claims WHERE name = ? AND token = ?"
            self._recorder.query(statement, name, lease.token)

    def is_held(self, name: str) -> bool:
        self._pulse.end_terms_of_the_dead()
        return bool(self._recorder.query(f"SELECT 1 FROM claims WHERE name = ? AND {_LIVE}", name))

    def ask_to_stop(self, name: str) -> None:
        """Its holder, on whatever machine, hears of it when it next renews."""
        self._recorder.query("UPDATE claims SET unwanted = true WHERE name = ?", name)

    def sort_out(self) -> tuple[list[str], list[str]]:
        def work(cursor: Cursor) -> list[str]:
            cursor.execute(f"DELETE FROM claims WHERE NOT {_LIVE} RETURNING name")
            return [name for (name,) in cursor.fetchall()]

        self._pulse.end_terms_of_the_dead()
        rows = self._recorder.query(f"SELECT name, {_LIVE} FROM claims WHERE name != ?", EVERYTHING)
        dead = [] if all(live for _, live in rows) else self._recorder.write(work)
        return [name for name, _ in rows if name not in dead], dead

    @contextmanager
    def gate(self) -> Iterator[None]:
        self.take(EVERYTHING)
        try:
            yield
        finally:
            self.drop(EVERYTHING)

    @property
    def watching(self) -> bool:
        return bool(self._held)

    def fence(self, cursor: Cursor) -> None:
        def judge(kept: list[tuple[str]]) -> None:
            for name, lease in held.items():
                if (lease.token,) not in kept and self._held.get(name) is lease:
                    raise Replaced(_REPLACED)

        if held := dict(self._held):
            statement = "SELECT token FROM claims WHERE name = ANY(string_to_array(?, ' '))"
            cursor.execute(statement, (" ".join(held),))
            cast(Transaction, cursor).check(judge)

    def confirm(self) -> None:
        """Within its term nobody can have taken a lease, so the server is asked only past half."""
        leases = list(self._held.values())
        if any(each.age_s() > each.term_s / 2 for each in leases):
            self._pulse.renew(leases, self._recorder.query)
        if any(each.lost for each in leases):
            raise Replaced(_REPLACED)
