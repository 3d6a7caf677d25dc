"""An HTTP connection: which proxy it takes, and how another thread can cut it."""

import socket
from contextlib import AbstractContextManager, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

from nava.domain.interrupt import Interrupt


def proxy_for(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.raw_host.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class Line:
    """Give `trace` to each request as its extension of that name."""

    def __init__(self, interrupt: Interrupt) -> None:
        self._interrupt = interrupt
        self._socket: socket.socket | None = None

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
            if self._interrupt.requested:
                self.cut()

    def cuttable(self) -> AbstractContextManager[None]:
        return self._interrupt.cutting(self.cut)

    def cut(self) -> None:
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # Below any TLS.
