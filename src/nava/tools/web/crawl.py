"""A crawl of one host, a page at a time, as its robots.txt permits (RFC 9309)."""

import time
from contextlib import suppress
from heapq import heappop, heappush
from urllib.parse import urlsplit

from protego import Protego

from nava.domain import hosts
from nava.domain.errors import ToolError
from nava.domain.tool import Output, ToolContext
from nava.domain.web import Form, Page, Request
from nava.domain.words import counted
from nava.tools.web.asking import pause, retry_after_s

AGENT = "nava"
MAX_ROBOTS_BYTES = 512_000
MAX_CHARS = 5_000_000
MAX_KNOWN = 10_000
REQUESTS_A_PAGE = 3  # Redirects and failures are no pages, but must end too.
PAGE_S = 20
SHOWN_SKIPS = 20
_NO_PAGES = tuple(
    f".{ending}"
    for ending in "png jpg jpeg gif webp svg ico pdf zip gz xz bz2 exe dmg mp3 mp4 css js".split()
)


class Crawl:
    def __init__(self, context: ToolContext, url: str, timeout_s: float) -> None:
        self._context = context
        self._host = hosts.destination(url)
        self._folder = urlsplit(url).path.rpartition("/")[0] + "/"
        self._deadline = time.monotonic() + timeout_s
        self._due = 0.0  # When the site is ready for the next request.
        self._robots: dict[str, Protego] = {}  # By scheme and port.
        self._known = {_normal(url)}
        self._queue = [(False, 0, 0, _normal(url))]  # Elsewhere, depth, order and address.
        self._pages: dict[str, str] = {}  # The address of each text.
        self._skipped: list[str] = []

    def run(self, max_pages: int, max_depth: int) -> Output:
        requests, stop = 0, ""
        while self._queue and not (stop := self._limit(max_pages, requests)):
            _, depth, _, url = heappop(self._queue)
            try:
                if not self._rules(url).can_fetch(url, AGENT):
                    raise ToolError("robots.txt forbids it.")
                requests += 1
                page = self._fetch(url, "main", follow=False)
                self._due = time.monotonic() + (self._rules(url).crawl_delay(AGENT) or 0)
                self._take(page, depth, max_depth)
            except ToolError as error:
                self._skipped.append(f"{url} : {error}")
                continue
            if retry_after_s(page) is not None:
                stop = "the site's rate limit"
                break
        return Output(self._report(stop), failed=not self._pages)

    def _limit(self, max_pages: int, requests: int) -> str:
        if len(self._pages) >= max_pages or requests > REQUESTS_A_PAGE * max_pages:
            return "max_pages"
        if sum(map(len, self._pages)) > MAX_CHARS:
            return f"the limit of {MAX_CHARS:,} characters"
        if max(self._due, time.monotonic()) >= self._deadline or self._context.time_left_s() <= 0:
            return "the time limit"
        return ""

    def _fetch(self, url: str, form: Form, *, follow: bool) -> Page:
        pause(self._context, self._due - time.monotonic())
        left_s = min(max(self._deadline - time.monotonic(), 0), PAGE_S)
        return self._context.fetch(Request(url, form, follow=follow, timeout_s=left_s))

    def _rules(self, url: str) -> Protego:
        parts = urlsplit(url)
        if (origin := f"{parts.scheme}://{parts.netloc}") not in self._robots:
            self._robots[origin] = Protego.parse("User-agent: *\nDisallow: /")  # Unless it comes.
            page = self._fetch(f"{origin}/robots.txt", "bytes", follow=True)
            if page.redirect:
                raise ToolError(f"robots.txt redirects to {page.redirect} on another host.")
            if page.status >= 500 or page.status == 429:
                raise ToolError(f"robots.txt cannot be read now (status {page.status}).")
            text = page.body[:MAX_ROBOTS_BYTES].decode("utf-8-sig", "replace")
            self._robots[origin] = Protego.parse(text if page.status < 400 else "")
        return self._robots[origin]

    def _take(self, page: Page, depth: int, max_depth: int) -> None:
        if page.redirect and not self._add(page.redirect, depth):
            self._skipped.append(f"{page.url} : It redirects to {page.redirect} , out of bounds.")
        elif page.status >= 400:
            self._skipped.append(f"{page.url} : Status {page.status}.")
        elif not page.redirect:
            self._pages.setdefault(page.text, page.url)
            for link in page.links if depth < max_depth else ():
                if not link.lower().endswith(_NO_PAGES):
                    self._add(link, depth + 1)

    def _add(self, link: str, depth: int) -> bool:
        """Whether it is on the host."""
        with suppress(ValueError):
            parts = urlsplit(url := _normal(link))
            if parts.scheme in ("http", "https") and hosts.destination(url) == self._host:
                if url not in self._known and len(self._known) < MAX_KNOWN:
                    self._known.add(url)
                    elsewhere = not parts.path.startswith(self._folder)
                    heappush(self._queue, (elsewhere, depth, len(self._known), url))
                return True
        return False

    def _report(self, stop: str) -> str:
        unread = f" It stopped at {stop}, with {counted(len(self._queue), 'link')} unread."
        lines = [f"Read {counted(len(self._pages), 'page')}.{unread if stop else ''}"]
        lines += [f"- {url}" for url in self._pages.values()]
        lines += [f"Skipped {each}" for each in self._skipped[:SHOWN_SKIPS]]
        if len(self._skipped) > SHOWN_SKIPS:
            lines.append(f"Skipped {len(self._skipped) - SHOWN_SKIPS:,} more.")
        pages = (f"\n[Page {url} ]\n{text}" for text, url in self._pages.items())
        return "\n".join([*lines, *pages])


def _normal(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.lower(), path=parts.path or "/", fragment="").geturl()
