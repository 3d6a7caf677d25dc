"""Requests to an API: its rate limits, its JSON, and what must be sent only once."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from nava.domain.errors import InDoubt, ToolError
from nava.domain.interrupt import POLL_S
from nava.domain.tool import Output, ToolContext
from nava.domain.web import Page, Request

MAX_WAIT_S = 10
MAX_TRIES = 3


def pause(context: ToolContext, seconds: float) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        if context.time_left_s() <= 0:
            raise ToolError("It was stopped while it waited for its turn.")
        time.sleep(min(left, POLL_S))


def retry_after_s(page: Page) -> float | None:
    """How long to wait, if the page is a rate limit's refusal."""
    if page.status not in (403, 429, 503):
        return None
    asked = page.headers.get("retry-after", "").strip()
    if asked.isdecimal():
        return float(asked)
    with suppress(ValueError):
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    return 60 if page.status == 429 else None


def patiently(
    context: ToolContext,
    who: str,
    request: Request,
    wait_s: Callable[[Page], float | None] = retry_after_s,
) -> Page:
    """A read is tried again after a short rate limit. Nothing else is."""
    tries = MAX_TRIES if request.method == "GET" else 1
    page = context.fetch(request)
    while (seconds := wait_s(page)) is not None:
        tries -= 1
        if not tries or seconds > MAX_WAIT_S:
            raise ToolError(f"{who}'s rate limit is reached. Try again in {seconds:,.0f} seconds.")
        pause(context, seconds)
        page = context.fetch(request)
    if page.redirect:
        raise ToolError(f"{who} redirects to {page.redirect}, which was not followed.")
    return page


def bearer(context: ToolContext) -> dict[str, str]:
    """The header for the call's secret, if it has one."""
    token = next(iter(context.leased.values()), None)
    return {"authorization": f"Bearer {token}"} if token else {}


def json_of(page: Page) -> Any:
    """None if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(page.body)
    return None


@contextmanager
def understanding(who: str) -> Iterator[None]:
    """Around the reading of an answer."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ToolError(
            f"The answer is not what {who}'s API gives. Is its address in nava.yaml right?"
        ) from error


def once(act: Callable[[], str]) -> Output:
    """For what cannot be undone. `act` raises InDoubt unless it is sure that nothing was done."""
    try:
        return Output(act())
    except InDoubt as error:
        advice = "It may have gone through. Do not send it again before that is checked."
        return Output(f"{error} {advice}", failed=True, unknown=True)
    except ToolError as error:
        return Output(f"{error} Nothing was sent.", failed=True, declined=True)


def flat(text: str | None) -> str:
    return " ".join((text or "").split())


def indented(text: str) -> str:
    """So that nobody's words can pass for the lines that say whose they are."""
    return "\n".join(f"  {line}".rstrip() for line in text.strip("\r\n").splitlines())
