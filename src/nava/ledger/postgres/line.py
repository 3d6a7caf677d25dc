"""One connection to the server, which is made again whenever it is lost."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from nava.domain.errors import LedgerError, UsageError
from nava.ledger.postgres import dialect
from nava.ledger.recorder import T

SCHEMA_NAME = "nava"
FROZEN_S = 5  # The server ends a transaction whose client is silent for so long.
FIRST_WAIT_S = 5
MAX_WAIT_S = 15 * 60
MAX_PAUSE_S = 1

_DEFAULTS = {  # With these, a cut that sends no word is found out within half a minute.
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
    "fallback_application_name": "nava",
}
_SESSION = f"""SET search_path = {SCHEMA_NAME}; SET client_encoding = UTF8; SET jit = off;
    SET enable_seqscan = off; SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '{FROZEN_S}s'; SET lock_timeout = '{FROZEN_S * 2}s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
_PASSING = (errors.LockNotAvailable, errors.DeadlockDetected, errors.ReadOnlySqlTransaction)

Connection = psycopg.Connection[Any]
Patience = Callable[[float, str], bool]
"""Is told how long the server has been away, and why. Says whether to wait on."""


class Server:
    def __init__(self, url: str, patience: Patience) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # Its message quotes the address, and so the password.
            raise UsageError(
                "ledger.url is not an address that PostgreSQL takes. Expected one such as "
                "postgresql://USER@HOST:5432/DATABASE, with special characters percent-encoded."
            ) from None
        self._address = make_conninfo("", **(_DEFAULTS | given))
        host, port = given.get("host", os.environ.get("PGHOST", "")), given.get("port")
        self.place = f"postgresql://{host}{f':{port}' if port else ''}/{given.get('dbname', '')}"
        self._patience = patience
        self._reached = False

    def connect(self) -> Connection:
        connection = psycopg.connect(self._address, autocommit=True)
        dialect.teach(connection)
        try:
            connection.execute(_SESSION)
        except BaseException:
            connection.close()
            raise
        self._reached = True
        return connection

    def worth_waiting(self, away_s: float, cause: str) -> bool:
        if self._reached:
            return away_s < MAX_WAIT_S and self._patience(away_s, cause)
        # One that answers has refused us, unless it came back just now.
        answers = pq.PGconn.ping(self._address.encode()) == pq.Ping.OK
        return not away_s or (away_s < FIRST_WAIT_S and not answers)


class Line:
    def __init__(self, server: Server, *, waits: bool = True) -> None:
        self._server, self._waits = server, waits
        self._lock = threading.Lock()
        self._connection: Connection | None = None

    def close(self) -> None:
        with self._lock:
            self._hang_up()

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def query(self, statement: str, *parameters: object) -> list[Any]:
        """A statement that changes anything has to be safe to repeat."""

        def rows(connection: Connection) -> list[Any]:
            text, values = dialect.translated(statement).encode(), dialect.bound(parameters)
            cursor = connection.execute(text, values, binary=True)
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

        return self.run(rows)

    def run(self, work: Callable[[Connection], T]) -> T:
        server, since = self._server, 0.0
        while True:
            try:
                return self._once(work)
            except _Lost as lost:
                away_s = since and time.monotonic() - since
                since = since or time.monotonic()
                if not (self._waits and server.worth_waiting(away_s, str(lost))):
                    raise LedgerError(
                        f"Cannot reach the ledger {server.place}: {lost}. Check ledger.url and "
                        "the server. Nothing that was recorded is lost."
                    ) from None
                time.sleep(min(0.02 + away_s / 4, MAX_PAUSE_S))

    def _once(self, work: Callable[[Connection], T]) -> T:
        with self._lock:
            try:
                self._connection = self._connection or self._server.connect()
                return work(self._connection)
            except psycopg.Error as error:
                cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
                if not self._connection or self._connection.closed or isinstance(error, _PASSING):
                    self._hang_up()  # After a failover, the next one may find the new primary.
                    raise _Lost(cause) from error
                raise LedgerError(
                    f"Cannot use the ledger {self._server.place}: {cause}."
                ) from error
            finally:
                self._end_transaction()

    def _end_transaction(self) -> None:
        status = self._connection and self._connection.pgconn.transaction_status
        if self._connection and status == pq.TransactionStatus.INTRANS:
            try:
                self._connection.rollback()
            except psycopg.Error:
                self._hang_up()
        elif status:
            self._hang_up()


class _Lost(Exception):
    pass
