"""An HTTP connection: which proxy it takes, and how another thread can cut it."""

import socket
from contextlib import AbstractContextManager, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

from nava.adapters.errand import Errand
from nava.domain.errors import ToolError
from nava.domain.interrupt import Interrupt, Interrupted

_OPENED = ("connect_tcp.complete", "start_tls.complete")


def proxy_for(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.raw_host.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class _NotConnected(Exception):
    pass


class Line:
    """Use `send`, or give `trace` to each request as its extension of that name."""

    def __init__(self, interrupt: Interrupt) -> None:
        self._interrupt = interrupt
        self._socket: socket.socket | None = None

    def send(
        self, transport: httpx2.BaseTransport, request: httpx2.Request, timeout_s: float
    ) -> httpx2.Response:
        """No look-up, connect or handshake can be cut, so one that needs them runs as an errand."""

        def if_connected(event: str, _: object) -> None:
            if event.endswith("connect_tcp.started"):
                raise _NotConnected

        def connecting(event: str, info: dict[str, Any]) -> None:
            if event.endswith((*_OPENED, "send_request_headers.started")):
                errand.left_s()  # What has been given up is not sent after all.
            self.trace(event, info)

        with suppress(_NotConnected):
            request.extensions["trace"] = if_connected
            return transport.handle_request(request)
        errand, request.extensions["trace"] = Errand(timeout_s), connecting
        try:
            return errand.run(lambda: transport.handle_request(request), self._interrupt)
        except BaseException as error:
            self.cut()
            if isinstance(error, ToolError | Interrupted):
                raise httpx2.ReadTimeout("no answer came") from None
            raise

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(_OPENED):
            self._socket = info["return_value"].get_extra_info("socket")
            if self._interrupt.requested:
                self.cut()

    def cuttable(self) -> AbstractContextManager[None]:
        return self._interrupt.cutting(self.cut)

    def cut(self) -> None:
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # Below any TLS.
