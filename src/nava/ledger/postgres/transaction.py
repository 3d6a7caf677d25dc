"""A transaction under the ledger's write lock."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import psycopg

from nava.ledger.postgres import dialect
from nava.ledger.postgres.line import Connection

MAX_WAITING_BYTES = 256 * 1024


class Transaction:
    """Statements wait until an answer is needed, and then travel together.

    Every round trip under the write lock is one that all other machines wait for.
    """

    writes_cost_no_trip = True

    def __init__(self, connection: Connection) -> None:
        self.connection, self._cursor = connection, psycopg.ClientCursor(connection)
        self._waiting = ["BEGIN", "SELECT pg_advisory_xact_lock(hashtext('nava log'))"]
        self._bytes = 0
        self._checks: dict[int, Callable[[list[Any]], None]] = {}  # By their places in `_waiting`.

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> None:
        if self._bytes > MAX_WAITING_BYTES:
            self.send()
        text = dialect.translated(statement)
        if parameters:
            text = self._cursor.mogrify(text.encode(), dialect.bound(parameters))
        self._waiting.append(text)
        self._bytes += len(text)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.execute(statement, row)

    def check(self, judge: Callable[[list[Any]], None]) -> None:
        """`judge` gets the last statement's rows when they come, and always before the commit."""
        self._checks[len(self._waiting) - 1] = judge

    def fetchall(self) -> list[Any]:
        self.send()
        return self._cursor.set_result(-1).fetchall()

    def send(self) -> None:
        waiting, self._waiting, self._bytes = self._waiting, [], 0
        if waiting:
            self._cursor.execute(";".join(waiting).encode())
        while self._checks:
            place, judge = self._checks.popitem()
            judge(self._cursor.set_result(place).fetchall())

    def commit(self) -> None:
        if self._checks:
            self.send()
        self._waiting.append("COMMIT")
        self.send()

    def take_its_time(self) -> None:
        """For work that is silent for long between its statements."""
        self.execute("SET LOCAL idle_in_transaction_session_timeout = '10min'")
