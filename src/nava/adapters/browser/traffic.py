"""The browser's only way out: a proxy that asks the gate of the call in hand about each host."""

import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakKeyDictionary

from nava.adapters.sandbox.proxy import MAX_CONTACTS, Proxy
from nava.adapters.sandbox.routes import Refused, Route, route_to
from nava.domain import hosts
from nava.domain.browser import Gate, Passage
from nava.domain.errors import ToolError
from nava.domain.sandbox import Contact

SocketsInside = Callable[[int, int], list[socket.socket]]

SOCKETS_AT_ONCE = 32
STARTING_S = 10  # How long a job's server is given to begin listening.


class Traffic(Proxy):
    """Between calls, a new connection waits for the next one."""

    def __init__(self, sockets_inside: SocketsInside, *, from_here: bool) -> None:
        self.from_here = from_here
        self.awaited = ""  # The host that the tab is being sent to.
        self.troubles: dict[str, str] = {}  # Why each host was not reached, in this call.
        self._gate: Gate | None = None
        self._turn = threading.Condition()
        self._tried: dict[Contact, None] = {}
        self._servers: WeakKeyDictionary[socket.socket, tuple[str, Passage]] = WeakKeyDictionary()
        self._sockets_inside = sockets_inside
        self._spare: dict[int, list[socket.socket]] = defaultdict(list)
        self._spare_lock = threading.Lock()
        super().__init__(())

    @property
    def login(self) -> list[str]:
        return self._login.split(":")

    def begin(self, gate: Gate) -> None:
        """A connection that is still open is judged again, since the agent may have read more."""
        with self._turn:
            self._gate, self._tried, self.troubles = gate, {}, {}
            for server, (host, then) in list(self._servers.items()):
                now = self.passage(host)
                if server.fileno() < 0:
                    continue
                if now.jobs if then.jobs else not now.refusal and now.private >= then.private:
                    self._tried[Contact(host, True)] = None
                else:
                    self.refuse(host, now.refusal)
                    with suppress(OSError):
                        socket.socket.shutdown(server, socket.SHUT_RDWR)
            self._turn.notify_all()

    def end(self) -> list[Contact]:
        with self._turn:
            self._gate = None
            return list(self._tried)

    def passage(self, host: str) -> Passage:
        if len(self._tried) >= MAX_CONTACTS and (host, True) not in self._tried:
            return Passage(f"the page has tried {MAX_CONTACTS} hosts, which is the limit")
        gate = self._gate
        return gate(host, self.from_here) if gate else Passage("no call is in hand")

    def refuse(self, host: str, why: str) -> None:
        with self._turn:
            if len(self._tried) < MAX_CONTACTS:
                self._tried[Contact(host, False)] = None
                self.troubles[host] = why

    def close(self) -> None:
        super().close()
        with self._turn:
            self._turn.notify_all()
        with self._spare_lock:
            for spare in self._spare.values():
                while spare:
                    spare.pop().close()

    def _connect(self, destination: str, port: int, scheme: str) -> tuple[Route, socket.socket]:
        """Nothing is sent on a connection unless the call that allowed it is still in hand."""
        while True:
            with self._turn:
                self._turn.wait_for(lambda: self._gate or self._closed)
                if self._closed:
                    raise ConnectionAbortedError
                gate, passage = self._gate, self.passage(destination)
            try:
                route, server, used = self._patiently(destination, port, scheme, passage)
            except Refused as why:
                self.refuse(destination, str(why))
                raise
            except OSError as error:
                with self._turn:
                    self._tried[Contact(destination, True)] = None
                    self.troubles[destination] = error.strerror or str(error)
                raise
            with self._turn:
                if self._gate is gate:
                    self._tried[Contact(destination, True)] = None
                    self.troubles.pop(destination, None)
                    self._servers[server] = destination, used
                    return route, server
            server.close()

    def _patiently(
        self, host: str, port: int, scheme: str, passage: Passage
    ) -> tuple[Route, socket.socket, Passage]:
        starting = passage.jobs and host == self.awaited
        until = time.monotonic() + (STARTING_S if starting else 0)
        while True:
            try:
                return self._reach(host, port, scheme, passage)
            except ConnectionRefusedError:
                if time.monotonic() >= until or self._closed:
                    raise
                time.sleep(0.1)

    def _reach(
        self, host: str, port: int, scheme: str, passage: Passage
    ) -> tuple[Route, socket.socket, Passage]:
        if passage.jobs and (server := self._to_a_job(hosts.name_of(host), port)):
            return Route((), port), server, passage
        if passage.jobs and passage.refusal:
            raise ConnectionRefusedError("no job of this run listens there")
        if passage.refusal:
            raise Refused(passage.refusal)
        route = route_to(host, port, scheme, [host if passage.private else "*"])
        return route, route.connect(), passage._replace(jobs=False)

    def _to_a_job(self, name: str, port: int) -> socket.socket | None:
        """A server that listens on `localhost` may have taken either address."""
        first = name if name.startswith("127.") else "127.0.0.1"
        for family, address in ((socket.AF_INET, first), (socket.AF_INET6, "::1")):
            with suppress(ToolError):  # The machine may have no IPv6.
                made = self._socket(family)
                made.settimeout(STARTING_S)
                if not made.connect_ex((address, port)):
                    return made
                made.close()
        return None

    def _socket(self, family: int) -> socket.socket:
        with self._spare_lock:
            if self._closed:
                raise ConnectionAbortedError
            if not self._spare[family]:
                self._spare[family] = self._sockets_inside(family, SOCKETS_AT_ONCE)
            return self._spare[family].pop()
