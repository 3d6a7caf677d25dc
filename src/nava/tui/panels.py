"""The agent tree, the budget and the flame view."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text
from textual.strip import Strip

from nava.domain.settings import Budget
from nava.domain.words import counted, dollars
from nava.projections.agent import AgentState
from nava.projections.budget import Spending
from nava.projections.run import RunState
from nava.tui.chat import todo_list
from nava.tui.looks import heading, row, text
from nava.tui.session import Session
from nava.tui.story import tone_of
from nava.wording.runs import spent
from nava.wording.text import one_line

WARNING_SHARE = 0.8
SIDE_AGENTS = 12
_MARKS = {"running": "●", "done": "✓", "failed": "✗"}
_COLOURS = ("cyan", "magenta", "green", "yellow")


class Span(NamedTuple):
    agent: AgentState
    start: float
    end: float
    label: str


def short(count: float) -> str:
    size, unit = (1e6, "M") if count >= 999_500 else (1e3, "k") if count >= 1e3 else (1, "")
    return f"{count / size:.3g}{unit}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{int(0 < seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3600 else f"{seconds / 3600:.2g} h"


def agents_page(session: Session, width: int) -> list[Strip]:
    if not (state := session.story.state):
        return heading("Agents", width, "They appear here once a run starts.")
    strips = heading("Agents", width)
    for branch, agent in _branches(state.main):
        task = agent.hired.errand.task if agent.hired else state.started.objective
        cost = text((spent(len(agent.steps), agent.usage), "dim"))
        strips.append(row(_name(branch, agent) + text("  ", one_line(task, 200)), width, cost))
    strips += heading("Time", width, "when each agent was at work")
    strips += _flame(list(map(_time_span, state.main.family())), width)
    strips += heading("Tokens", width, "each agent's, with those of all below it")
    return strips + _flame(list(_token_spans(state.main, 0)), width)


def budget_page(session: Session, width: int) -> list[Strip]:
    strips = heading("Budget", width, "to change a limit: /budget max_steps 2000")
    strips += _gauges(session, min(width, 78))
    if not (state := session.story.state):
        return strips
    usage = state.spent.usage
    strips += heading("Cost", width, "the token counts are estimates" * usage.estimated)
    table = [("", "input", "cached", "output", "cost")]
    each = [(agent.name, agent.usage) for agent in state.agents.values()]
    if len(each) > 1:
        each.append(("in all", usage))
    for name, own in each:
        counts = own.input_tokens, own.cached_tokens, own.output_tokens
        cost = "no price" if own.cost_usd is None else dollars(own.cost_usd)
        table.append((name, f"{counts[0]:,}", f"{counts[1]:,}", f"{counts[2]:,}", cost))
    for name, *cells in table:
        style = {"": "dim", "in all": "bold"}.get(name, "")
        figures = text(("".join(f"{cell:>13}" for cell in cells), style))
        strips.append(row(text((name, style)), min(width, 78), figures))
    return strips


def sidebar(session: Session, width: int) -> list[Strip]:
    strips = heading("Budget", width) + _gauges(session, width)
    if state := session.story.state:
        strips += heading("Agents", width)
        for branch, agent in list(_branches(state.main))[:SIDE_AGENTS]:
            steps = text((counted(len(agent.steps), "step"), "dim"))
            strips.append(row(_name(branch, agent), width, steps))
        if (more := len(state.agents) - SIDE_AGENTS) > 0:
            strips.append(row(text((f"and {more} more", "dim")), width))
        if state.main.todo:
            strips += heading("Plan", width) + todo_list(state.main.todo, width)
    return strips


def _branches(
    agent: AgentState, stem: str = "", twig: str = ""
) -> Iterator[tuple[str, AgentState]]:
    yield stem + twig, agent
    children = [each for each in agent.run.agents.values() if each.parent is agent]
    stem += {"├ ": "│ ", "└ ": "  ", "": ""}[twig]
    for child in children:
        yield from _branches(child, stem, "└ " if child is children[-1] else "├ ")


def _name(branch: str, agent: AgentState) -> Text:
    status = (agent.ended or agent.run).status
    return text((branch, "dim"), (_MARKS.get(status, "!"), tone_of(status)), f" {agent.name}")


def _gauges(session: Session, width: int) -> list[Strip]:
    state = session.story.state
    if not (settings := state.settings if state else session.settings):
        return []
    limits = settings.budget.model_copy(update=session.options.get("budget"))
    strips = []
    for name, used, limit, figures in _spending(state, limits):
        share, room = min(used / limit, 1), max(width - 25, 4)
        tone = "red" if share == 1 else "yellow" if share >= WARNING_SHARE else "blue"
        full = max(round(share * room), bool(used))
        bar = text((f"{name:<8}", "dim"), ("━" * full, tone), ("─" * (room - full), "dim"))
        strips.append(row(bar, width, text(figures)))
    return strips


def _spending(state: RunState | None, limits: Budget) -> Iterator[tuple[str, float, float, str]]:
    used = state.spent if state else Spending()
    most_usd, most_s = limits.max_cost_usd, limits.max_seconds
    counts = [("Steps", used.steps, limits.max_steps), ("Tokens", used.tokens, limits.max_tokens)]
    if state:
        counts.append(("Context", state.main.context.tokens, state.main.window))
    if state and len(state.agents) > 1:
        counts.append(("Agents", len(state.agents) - 1, limits.max_agents))
    for name, count, limit in counts:
        yield name, count, limit, f"{short(count)} / {short(limit)}"
    usd = "unknown" if used.tokens and used.usage.cost_usd is None else f"${used.usd:,.2f}"
    yield "Cost", used.usd, most_usd, f"{usd} / ${most_usd:g}"
    yield "Time", used.elapsed_s, most_s, f"{duration(used.elapsed_s)} / {duration(most_s)}"


def _time_span(agent: AgentState) -> Span:
    start, end = agent.hired.elapsed_s if agent.hired else 0, agent.spent.elapsed_s
    return Span(agent, start, end, duration(end - start))


def _token_spans(agent: AgentState, start: float) -> Iterator[Span]:
    total = agent.spent.usage.input_tokens + agent.spent.usage.output_tokens
    yield Span(agent, start, start + total, short(total))
    for child in (each for each in agent.run.agents.values() if each.parent is agent):
        yield from (spans := list(_token_spans(child, start)))
        start = spans[0].end


def _flame(spans: list[Span], width: int) -> list[Strip]:
    """Each bar lies below its parent's, in the first row with room for it and its name."""
    if not (whole := spans[0].end):
        return [row(text(("None so far.", "dim")), width)]
    lanes: list[Text] = []
    lane_of: dict[AgentState | None, int] = {None: -1}
    order = list(spans[0].agent.run.agents)
    for agent, start, end, label in spans:
        left = min(round(start / whole * width), width - 2)
        cells = max(round(end / whole * width) - left - 1, 1)
        colour = _COLOURS[(order.index(agent.name) - 1) % len(_COLOURS)] if agent.parent else "blue"
        words, solid = f" {agent.name} {label} ", f"reverse {colour}"
        if len(words) <= cells:
            bar = text((words.ljust(cells), solid))
        elif left + cells + len(words) <= width:
            bar = text((" " * cells, solid), (words, colour))
        else:
            bar, left = text((words, colour), (" " * cells, solid)), max(left - len(words), 0)
        below = range(lane_of[agent.parent] + 1, len(lanes))
        lane = lane_of[agent] = next((n for n in below if lanes[n].cell_len <= left), len(lanes))
        if lane == len(lanes):
            lanes.append(Text())
        lanes[lane] += text(" " * (left - lanes[lane].cell_len), bar, " ")
    return [row(lane, width + 1) for lane in lanes]
