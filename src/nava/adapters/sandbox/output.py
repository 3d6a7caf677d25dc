"""A command's unread output, kept within bounds."""

import codecs
import threading
from collections import deque

KEPT_BYTES = 4 * 1024 * 1024  # Of the start of unread output, and as much again of its end.


class KeptOutput:
    """One thread can add to it while another reads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = bytearray()
        self._tail: deque[bytes] = deque()  # In chunks, so that dropping one copies nothing.
        self._tail_bytes = self._past_head_bytes = 0

    def add(self, chunk: bytes) -> None:
        with self._lock:
            if len(self._head) < KEPT_BYTES:
                self._head += chunk
                return
            self._tail.append(chunk)
            self._tail_bytes += len(chunk)
            self._past_head_bytes += len(chunk)
            while self._tail_bytes - len(self._tail[0]) >= KEPT_BYTES:
                self._tail_bytes -= len(self._tail.popleft())

    def take(self, *, final: bool) -> str:
        """Until `final`, half of a character waits for its other half."""
        with self._lock:
            tail = b"".join(self._tail)[-KEPT_BYTES:]
            dropped = self._past_head_bytes - len(tail)
            gap = f"\n[{dropped} bytes were not kept]\n" if dropped else ""
            data = b"".join((self._head, gap.encode(), tail))
            self._head.clear()
            self._tail.clear()
            self._tail_bytes = self._past_head_bytes = 0
            return self._decoder.decode(data, final=final)
