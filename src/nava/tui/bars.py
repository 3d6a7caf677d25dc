"""The lines above and below the views."""

import time
from collections.abc import Iterable

from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from nava.domain.model_settings import is_scripted
from nava.domain.words import counted
from nava.tui.looks import keys, row, text
from nava.tui.session import Session
from nava.tui.story import tone_of
from nava.wording.runs import spent
from nava.wording.text import one_line

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
SPINS_A_SECOND = 10


def header(session: Session, views: Iterable[str], shown: str, width: int) -> list[Strip]:
    tabs = Text()
    for name in views:
        look = Style.parse("bold blue reverse" if name == shown else "dim")
        tabs.append(f" {name.title()} ", look + Style.from_meta({"view": name}))
    title = text(("nava ", "bold blue"), (one_line(session.folder.name), "bold"))
    return [row(title + text((f"  {session.run}", "dim")), width, tabs)]


def status(session: Session, width: int, hidden: str, *, in_chat: bool) -> list[Strip]:
    """`hidden` says what the chat has out of view."""
    state = session.story.state
    cost = spent(len(state.steps), state.spent.usage).replace(", ", " · ") if state else ""
    right = text((hidden, "bold") if hidden else (cost, "dim"))
    left = _doing(session, in_chat=in_chat)
    room = width - left.cell_len - right.cell_len - 6
    if session.job and room > 0:
        left += text("   ", (one_line(session.job.driver.lately, 1000)[-room:], "dim italic"))
    return [row(left, width, right)]


def _doing(session: Session, *, in_chat: bool) -> Text:
    job, story, state = session.job, session.story, session.story.state
    if story.question:
        more = f", and {len(story.questions) - 1} more" * (len(story.questions) > 1)
        waits = (f"? Step {story.question.number} waits for you{more}   ", "bold yellow")
        return text(waits, "" if in_chat else keys(("esc", "shows it")))
    if not (job or session.elsewhere):
        if story.status in ("", "done"):
            return text(("✓ done" * bool(state), "dim"))
        return text((f"■ {story.status}  ", tone_of(story.status)), keys(("/resume", "goes on")))
    now = time.monotonic()
    spinner = (SPINNER[int(now * SPINS_A_SECOND) % len(SPINNER)] + " ", "cyan")
    if not job:
        guest = one_line(state.started.guest, 30) if state else ""
        driver = f"{guest or 'another process'} is driving"
        return text(spinner, "Watching  ", (driver, "dim"))
    what = "Stopping" if session.interrupted else job.what
    if what == "Working" and state and state.status == "running":
        team = len(state.live)
        what = f"{counted(team, 'agent')} at work" if team > 1 else what
        what = "Thinking" if state.main.asking and team == 1 else what
    stop = keys(("esc" if in_chat else "^c", "interrupts"))
    return text(spinner, what, (f" {now - job.began:.0f} s   ", "dim"), stop)


def footer(hints: Iterable[tuple[str, str]], model: str, width: int) -> list[Strip]:
    left = keys(*hints)
    model = "scripted replies" if is_scripted(model) else model
    room = width - left.cell_len - 2
    return [row(left, width, text((one_line(model, room) if room > 8 else "", "dim")))]
