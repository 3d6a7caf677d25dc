"""HTML is read in a process that can be limited and killed: a small page can make an enormous tree.

Starting one takes longer than most pages do, so it waits a while for the next.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from nava.adapters.errand import Errand
from nava.domain.errors import ToolError
from nava.domain.extras import install_command

IDLE_S = 10


class _Converter:
    def __init__(self) -> None:
        if not (library := find_spec("turbohtml")) or not library.origin:
            raise ToolError(f"HTML cannot be read until: {install_command('turbohtml')}")
        # Isolated, so that no file in the workspace can be imported in place of a module.
        program = Path(__file__).with_name("markdown.py")
        folders = Path(library.origin).parents[1], program.parents[3]
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", program, *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=program.anchor,
        )
        self._timer: threading.Timer | None = None

    def convert(self, html: bytes, *options: str) -> bytes | None:
        """None if it died of it."""
        asking, answering = self.process.stdin, self.process.stdout
        assert asking and answering
        if self._timer:
            self._timer.cancel()
        with suppress(OSError, ValueError):
            asking.writelines([json.dumps([len(html), *options]).encode(), b"\n", html])
            asking.flush()
            size = int(answering.readline())
            if len(answer := answering.read(size)) == size:
                return answer
        return None

    def rest(self) -> None:
        self._timer = timer = threading.Timer(IDLE_S, self.retire)
        timer.daemon = True
        _idle.append(self)
        timer.start()

    def retire(self) -> None:
        with suppress(ValueError):  # It is at work again.
            _idle.remove(self)
            self.end()

    def end(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


_idle: list[_Converter] = []  # Whoever takes one out owns it.
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def retire_all() -> None:
    for converter in list(_idle):
        converter.retire()


def markdown_of(
    html: bytes, charset: str, url: str, form: str, errand: Errand
) -> tuple[str, tuple[str, ...]]:
    """The text of HTML, and its links."""
    errand.left_s()
    busy = [converter := _ready()]

    def cut() -> None:
        with suppress(IndexError):
            busy.pop().process.kill()

    errand.at_end(cut)
    if (answer := converter.convert(html, url, charset, form)) is None:
        converter.end()
        errand.left_s()
        raise ToolError("The page's HTML is too large or too tangled to turn into text.")
    try:
        busy.pop().rest()
    except IndexError:
        converter.end()
    links, _, text = answer.decode().partition("\n")
    return text, tuple(links.split())


def _ready() -> _Converter:
    with suppress(IndexError):
        while (converter := _idle.pop()).process.poll() is not None:
            converter.end()
        return converter
    return _Converter()
