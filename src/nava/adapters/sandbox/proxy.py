"""One command's way out: an HTTP proxy that allows named hosts and records each that is tried."""

import base64
import hmac
import secrets
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from nava.adapters.sandbox.routes import CONNECT_S, Refused, Route, route_to
from nava.domain import hosts
from nava.domain.sandbox import Contact

MAX_CONNECTIONS = 128
MAX_CONTACTS = 1000
CHUNK_BYTES = 256 * 1024
POLL_S = 0.5
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NOT_PASSED_ON = b"host connection keep-alive upgrade proxy-authorization proxy-connection".split()


class Proxy:
    def __init__(self, entries: Sequence[str], listener: socket.socket | None = None) -> None:
        self._entries = entries
        # Others share the loopback, so the port alone must not be enough.
        self._login = f"nava:{secrets.token_hex(16)}"
        self._contacts: dict[Contact, None] = {}
        self._open: set[socket.socket] = set()
        self._closed = False
        self._lock = threading.Lock()
        self._room = threading.Semaphore(MAX_CONNECTIONS)
        listener = listener or socket.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen(MAX_CONNECTIONS)
        listener.settimeout(POLL_S)  # On macOS, a shutdown does not end a wait in accept.
        self.port: int = listener.getsockname()[1]
        self._open.add(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def variables(self) -> dict[str, str]:
        url = f"http://{self._login}@127.0.0.1:{self.port}"
        # The loopback is the sandbox's own, unless the command was granted a port of the machine's.
        named = {hosts.name_of(entry).strip("[]") for entry in self._entries}
        direct = ",".join(_LOOPBACK) if named.isdisjoint(_LOOPBACK) else ""
        lower = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        return lower | {k.upper(): v for k, v in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def contacts(self) -> Sequence[Contact]:
        with self._lock:
            return list(self._contacts)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for each in self._open:
                _shut(each)

    @contextmanager
    def _holding(self, connection: socket.socket) -> Iterator[None]:
        try:
            with self._lock:
                if self._closed:
                    raise ConnectionAbortedError
                self._open.add(connection)
            yield
        finally:
            with self._lock:
                self._open.discard(connection)
            connection.close()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError), self._holding(listener):
            while self._room.acquire() and not self._closed:
                try:
                    client = listener.accept()[0]
                except OSError:
                    self._room.release()
                else:
                    threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError, h11.ProtocolError), self._holding(client):
            client.settimeout(CONNECT_S)
            incoming = h11.Connection(h11.SERVER)
            try:
                if isinstance(request := _next(incoming, client), h11.Request):
                    self._answer(client, incoming, request)
            except (ValueError, h11.RemoteProtocolError) as error:
                _refuse(client, 400, f"NAVA's proxy cannot read this request: {error}.")
        self._room.release()

    def _answer(
        self, client: socket.socket, incoming: h11.Connection, request: h11.Request
    ) -> None:
        login = dict(request.headers).get(b"proxy-authorization", b"").partition(b" ")[2]
        if not hmac.compare_digest(login, base64.b64encode(self._login.encode())):
            return _refuse(client, 407, "This proxy needs the login in its command's HTTP_PROXY.")
        tunnel, target = request.method == b"CONNECT", request.target.decode()
        url = urlsplit(f"https://{target}" if tunnel else target)
        if not tunnel and url.scheme != "http":
            raise ValueError("expected CONNECT, or a whole http:// address")
        destination = hosts.destination(url.netloc)
        usual_port = 443 if tunnel else 80
        port = usual_port if url.port is None else url.port
        authority = f"{hosts.name_of(destination)}:{port}"
        try:
            route, server = self._connect(destination, port, url.scheme)
        except Refused as why:
            return _refuse(client, 403, f"NAVA keeps this command from {destination}: {why}.")
        except OSError as error:
            return _refuse(client, 502, f"NAVA's proxy cannot reach {destination}: {error}.")
        with self._holding(server):
            if tunnel:
                return _tunnel(client, incoming, server, route, authority)
            authority = authority.removesuffix(":80")
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            headers = [
                (k, v) for k, v in request.headers.raw_items() if k.lower() not in _NOT_PASSED_ON
            ]
            headers += [(b"Host", authority.encode()), (b"Connection", b"close"), *route.headers]
            target = f"http://{authority}{path}" if route.upstream else path
            onward = h11.Request(method=request.method, target=target, headers=headers)
            return _forward(client, incoming, server, onward)

    def _connect(self, destination: str, port: int, scheme: str) -> tuple[Route, socket.socket]:
        route = self._route(destination, port, scheme)
        return route, route.connect()

    def _route(self, destination: str, port: int, scheme: str) -> Route:
        if len(self._contacts) >= MAX_CONTACTS and (destination, True) not in self._contacts:
            raise Refused(f"it has tried {MAX_CONTACTS} hosts, which is the limit")
        allowed = True
        try:
            return route_to(destination, port, scheme, self._entries)
        except Refused:
            allowed = False
            raise
        finally:
            with self._lock:
                self._contacts[Contact(destination, allowed)] = None


def _tunnel(
    client: socket.socket,
    incoming: h11.Connection,
    server: socket.socket,
    route: Route,
    authority: str,
) -> None:
    early = b""
    if route.upstream:
        outgoing = h11.Connection(h11.CLIENT)
        headers = [(b"Host", authority.encode()), *route.headers]
        server.sendall(
            outgoing.send(h11.Request(method="CONNECT", target=authority, headers=headers))
        )
        reply = _next(outgoing, server)
        # After a refusal the connection is still one to a proxy, which would go anywhere.
        if (status := getattr(reply, "status_code", 0)) // 100 != 2:
            return _refuse(client, 502, f"The user's own proxy answered {status} for {authority}.")
        early = outgoing.trailing_data[0]
    client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n" + early)
    with _replying(server, client):
        server.sendall(incoming.trailing_data[0])
        _copy(client, server)
    return None


def _forward(
    client: socket.socket, incoming: h11.Connection, server: socket.socket, request: h11.Request
) -> None:
    """One request only: a second on the same connection could name another host."""
    outgoing = h11.Connection(h11.CLIENT)
    with _replying(server, client):
        server.sendall(outgoing.send(request))
        while isinstance(event := _next(incoming, client), h11.Data):
            server.sendall(outgoing.send(event))
        server.sendall(outgoing.send(h11.EndOfMessage()))


@contextmanager
def _replying(server: socket.socket, client: socket.socket) -> Iterator[None]:
    """Pass on what the server says, meanwhile and until it has finished."""
    for each in (server, client):
        each.settimeout(None)
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    replies = threading.Thread(target=_copy, args=[server, client], daemon=True)
    replies.start()
    try:
        yield
    except h11.ProtocolError:
        _shut(server)
    finally:
        replies.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(CHUNK_BYTES):
            sink.sendall(chunk)
    _shut(sink, socket.SHUT_WR)


def _shut(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        socket.socket.shutdown(connection, how)  # A TLS socket's own would stop decrypting.


def _next(connection: h11.Connection, source: socket.socket) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(source.recv(CHUNK_BYTES))
    return event


def _refuse(client: socket.socket, status: int, message: str) -> None:
    body = f"{message}\n".encode()
    # Of a refused tunnel, most programs show only the first line.
    phrase = "Host not allowed by NAVA" if status == 403 else HTTPStatus(status).phrase
    head = [f"HTTP/1.1 {status} {phrase}", "Connection: close", f"Content-Length: {len(body)}"]
    head.append("Content-Type: text/plain")
    if status == 407:
        head.append('Proxy-Authenticate: Basic realm="NAVA"')
    client.sendall("\r\n".join([*head, "", ""]).encode() + body)
    client.shutdown(socket.SHUT_WR)
    while client.recv(CHUNK_BYTES):  # Closing with input unread would discard the answer.
        pass
