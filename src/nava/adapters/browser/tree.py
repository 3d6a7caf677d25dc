"""A page and its frames as lines of text, with a number for each element that can be used."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame, JSHandle, Page
from pydantic_core import from_json

from nava.domain import hosts
from nava.domain.browser import Direction, Line
from nava.domain.errors import ToolError

FRAME_S = 5
MAX_FRAMES = 20
MAX_CHARS = 2_000_000


@dataclass
class Numbers:
    """None is given twice, so a call that was meant for an earlier page cannot act on this one."""

    next: int = 1


class Tree:
    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._readers: dict[Frame, JSHandle] = {}
        self._frames: dict[int, Frame] = {}  # Of the elements that were last read.
        self._lines: list[Line] = []
        self._frames_left = 0

    def about(self, number: int) -> str:
        mark = f"[{number}] "
        return next((line.text for line in self._lines if mark in line.text), "")

    async def read(self, page: Page) -> tuple[str, list[Line]]:
        self._readers = {f: each for f, each in self._readers.items() if not f.is_detached()}
        self._frames, self._frames_left = {}, MAX_FRAMES
        title, self._lines = await self._read(page.main_frame, MAX_CHARS)
        return title, self._lines

    async def element(self, page: Page, number: int) -> ElementHandle:
        if (frame := self._frames.get(number)) and frame.page is page:
            with suppress(Error, KeyError):
                if found := await self._held(frame, "(reader, n) => reader.element(n)", number):
                    return found
        raise ToolError(f"The page has no element {number} now. Use browser_read.")

    async def scroll(self, page: Page, direction: Direction, number: int | None) -> bool:
        if number is not None:
            await self.element(page, number)
        frame = page.main_frame if number is None else self._frames[number]
        return bool(await self._ask(frame, "scroll", direction, number))

    async def _read(self, frame: Frame, room: int) -> tuple[str, list[Line]]:
        title, found, numbers = from_json(await self._ask(frame, "read", self._numbers.next, room))
        self._numbers.next = max([self._numbers.next, *(number + 1 for number in numbers)])
        for number in numbers:
            self._frames.setdefault(number, frame)
        lines: list[Line] = []
        for text, in_view, pinned in found:
            if isinstance(text, str):
                lines.append(Line(text, in_view, pinned))
            else:
                inner = await self._inner(frame, text, room // MAX_FRAMES)
                lines += [Line(each.text, in_view and each.in_view, pinned) for each in inner]
        return title, lines

    async def _inner(self, frame: Frame, index: int, room: int) -> list[Line]:
        self._frames_left -= 1
        if self._frames_left < 0:
            return []
        with suppress(Error, TimeoutError):  # One that is gone or hung does not spoil the page.
            holder = await self._held(frame, "(reader, n) => reader.frame(n)", index)
            inner = holder and await holder.content_frame()
            # One with no address has not loaded, and would never answer.
            if inner and inner.url and (host := host_of(inner)):
                lines = (await asyncio.wait_for(self._read(inner, room), FRAME_S))[1]
                indented = [line._replace(text=f"  {line.text}") for line in lines]
                return [Line(f"frame on {host}:", True, False), *indented] if lines else []
        return []

    async def _ask(self, frame: Frame, method: str, *arguments: object) -> Any:
        script = f"(reader, given) => reader.{method}(...given)"
        if reader := self._readers.get(frame):
            with suppress(Error):  # It is of a document that has gone.
                return await reader.evaluate(script, list(arguments))
        reader = self._readers[frame] = await frame.evaluate_handle(_script())
        return await reader.evaluate(script, list(arguments))

    async def _held(self, frame: Frame, script: str, number: int) -> ElementHandle | None:
        return (await self._readers[frame].evaluate_handle(script, number)).as_element()


def host_of(frame: Frame | None) -> str:
    """A frame that its parent wrote is its parent's."""
    while frame and frame.url.startswith(("about:", "data:")):
        frame = frame.parent_frame
    scheme, _, rest = frame.url.removeprefix("blob:").partition("://") if frame else ("", "", "")
    with suppress(ValueError):
        if scheme in ("http", "https"):
            return hosts.destination(rest.partition("/")[0].rpartition("@")[2])
    return ""


@cache
def _script() -> str:
    return files(__package__).joinpath("tree.js").read_text()
