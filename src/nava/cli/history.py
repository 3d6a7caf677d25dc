"""Commands that read past runs: runs, show and rebuild."""

from datetime import datetime
from typing import Any

import click

from nava.app import Nava
from nava.cli.progress import Progress, at_work
from nava.cli.tables import Row, fitted, print_table
from nava.cli.terminal import json_option, print_json, run_argument, say, warn
from nava.domain.files import listed
from nava.domain.model_settings import is_scripted
from nava.domain.reports import tier
from nava.domain.words import counted
from nava.projections.agent import AgentState
from nava.projections.step import Step
from nava.wording.calls import arguments_of, details_of, headline
from nava.wording.runs import closing_line, marked, spent
from nava.wording.text import Tone, one_line

_TONES: dict[str, Tone] = {"running": "cyan", "waiting": "yellow", "failed": "red"}


@click.command()
@click.option("-n", "--limit", type=click.IntRange(1, 2**31), help="Only the latest so many.")
@json_option
def runs(limit: int | None, as_json: bool) -> None:
    """List runs, newest first."""
    with at_work("Reading runs") as nava:
        found = nava.runs(limit)
    if as_json:
        print_json([summary.model_dump() for summary in found])
        return
    if not found:
        warn('There are no runs yet. Start one with: nava run "..."')
        return
    rows = [Row(("RUN", "STARTED", "STATUS", "STEPS", "OBJECTIVE"), "bold")]
    for each in found:
        started = datetime.fromisoformat(each.started).astimezone()
        cells = (each.run_id, f"{started:%Y-%m-%d %H:%M}", each.status, str(each.steps))
        rows.append(Row((*cells, marked(each)), _TONES.get(each.status, "")))
    print_table(rows, right={3}, cut=True)


@click.command()
@run_argument
@json_option
def show(run: str, as_json: bool) -> None:
    """Show a run's steps: what was asked, decided and changed."""
    with Nava(observer=Progress()) as nava:
        made = nava.deliverables(state := nava.state(run))
    summary = state.summary()
    if as_json:
        calls = [_call_json(step) for step in state.steps]
        agents = [agent.summary().model_dump() for agent in state.agents.values()]
        print_json(summary.model_dump() | {"calls": calls, "agents": agents, "deliverables": made})
        return
    heading, head = closing_line(summary), state.history.head
    if summary.undone:
        heading += f" It was undone after step {head}." if head else " It was undone."
    if state.history.freed:
        heading += " Its snapshots have been freed."
    say(heading, bold=True)
    say(f"Objective  {summary.objective}\nWorkspace  {summary.workspace}")
    say(f"Model      {summary.model}" + (" (scripted)" if is_scripted(summary.model) else ""))
    if parent := summary.forked_from:
        say(f"Forked     from run {parent.run} at step {parent.step}")
    if made:
        say(f"Made       {listed(made)}")
    if state.steps:
        say()
    _show_agent(state.main)
    if summary.answer:
        say(f"\n{summary.answer}")


def _call_json(step: Step) -> dict[str, Any]:
    return {
        "step": step.number,
        "agent": step.agent,
        "tool": step.call.tool,
        "arguments": arguments_of(step.call),
        "decision": step.decision,
        "outcome": step.outcome,
        "changed": [change.path for change in step.changes],
        "reason": step.decided.verdict.reason if step.decided else "",
        "answered_by": step.answered.by if step.answered else None,
        "sandbox": step.decided.facts.sandbox if step.decided else None,
        "risk": tier(step.decided.verdict.risk) if step.decided else None,
        "label": step.receipt.label._asdict() if step.receipt else None,
        "contacts": [each._asdict() for each in step.receipt.contacts] if step.receipt else [],
        "compensates": step.compensates or None,
        "output": step.receipt.output if step.receipt else "",
    }


def _show_agent(agent: AgentState) -> None:
    """Its span: its calls, each with the agents that it started below it."""
    indent, about = "│ " * agent.depth, agent.summary()
    if agent.parent or len(agent.run.agents) > 1:
        facts = [
            about.status,
            spent(about.steps, about.usage),
            f"{about.ended_s - about.began_s:.1f} s",
        ]
        if about.model != agent.run.settings.model.name:
            facts.append(about.model)
        lead = f"{'':26}{indent[:-2]}{'┌ ' * bool(indent)}"
        why = one_line(about.reason, 300) if indent else ""
        say("\n".join(fitted(lead, f"{about.agent}: {', '.join(facts)}. {why}")), fg="cyan")
    for step in agent.steps:
        _show_step(step, indent)
        for child in step.children:
            _show_agent(child)
    if about.compactions:
        say(
            f"{'':26}{indent}Its context was compacted {counted(about.compactions, 'time')}.",
            dim=True,
        )


def _show_step(step: Step, indent: str) -> None:
    colour = {"done": None, "failed": "red", "denied": "red"}.get(step.outcome, "yellow")
    ruling = f"{step.decision or '':<5}  {'open' if step.waiting else step.outcome:<11}"
    say("\n".join(fitted(f"{step.number:>4}  {ruling}  {indent}", headline(step.call))), fg=colour)
    for detail in details_of(step):
        say("\n".join(fitted(f"{'':26}{indent}", one_line(detail, 300))), dim=True)


@click.command()
@json_option
def rebuild(as_json: bool) -> None:
    """Drop every projection, and fold it again from the ledger."""
    with at_work("Rebuilding") as nava:
        count = nava.rebuild()
    if as_json:
        print_json({"runs": count})
    else:
        say(f"Rebuilt from the ledger: {counted(count, 'run')}.")
