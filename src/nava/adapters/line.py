"""An HTTP client's connection, held so that another thread can cut it."""

import socket
from contextlib import AbstractContextManager, suppress
from typing import Any

from nava.domain.interrupt import Interrupt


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
