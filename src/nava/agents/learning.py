"""A past run as text to learn from: a draft of a skill, or what a reflecting agent is told."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from pydantic_core import from_json, to_json

from nava.domain.conversation import clipped
from nava.domain.files import SKILL, SKILL_FOLDERS, listed
from nava.domain.untrusted import visible, wrap
from nava.domain.words import fence_for
from nava.projections.episodes import changed, label_of
from nava.projections.run import RunState
from nava.projections.step import Step

MAX_DRAFT_STEPS = 60
MAX_TOLD_CHARS = 60_000

Mask = Callable[[str], str]  # It comes before any cut, which could leave half of a secret.

REFLECTION = f"""\
# You reflect on an earlier run
Find what would make the next run of this kind go better: a command or convention that took \
several tries to find, a mistake that the user had to correct, a procedure worth repeating. Write \
only what the record bears out and what will stay true, in few words, and mend a line that misled \
before you add one. Most runs teach nothing: then change nothing, and say so. Do not redo the task.

You are in a copy of the workspace, and a person will review your changes. You can write only:
{{places}}

A skill is Markdown in {SKILL_FOLDERS[0]}/NAME/{SKILL}. It begins with `name` and `description` \
(what it does, and when to use it) between two lines of ---. Change no other key there, in any \
file, and write no scripts. Your last message gives the reason for each change."""


def reflection_brief(places: Sequence[str]) -> str:
    return REFLECTION.format(places="\n".join(f"- {place}" for place in places))


def account(state: RunState, window: int, mask: Mask) -> str:
    """It takes about a quarter of the window. Steps that went wrong are the last to be left out."""
    room = min(MAX_TOLD_CHARS, window)
    each = min(max(room // (2 * len(state.steps) or 1), 150), 2000)
    told, left = {}, room
    for step in sorted(state.steps, key=lambda step: (step.outcome == "done", -step.number)):
        if left > 0:
            told[step.number] = _told(step, each, mask)
            left -= len(told[step.number])
    undone = ", and the user then undid it" * state.summary().undone
    omitted = len(state.steps) - len(told)
    parts = [
        f"Run {state.id} had the role {state.started.role}. It was {state.status}{undone}.",
        *(f"The user said: {clipped(mask(words), room // 20)}" for words in state.objectives[-10:]),
        *(told[number] for number in sorted(told)),
        f"[{omitted} other steps are left out.]" * bool(omitted),
        f"It changed: {listed(changed(state), 40) or 'nothing'}",
        f"It ended with: {clipped(mask(state.answer or state.reason), room // 10)}",
    ]
    text, source = mask("\n\n".join(filter(None, parts))), mask(label_of(state).untrusted)
    return f"# The record\n{wrap(text, source) if source else text}"


def _told(step: Step, chars: int, mask: Mask) -> str:
    call = f"{step.call.tool} {clipped(mask(step.call.arguments), chars // 2)}"
    output = clipped(mask(step.receipt.output), chars) if step.receipt else ""
    return f"Step {step.number}, {step.outcome}: {call}\n{output}"


def draft(state: RunState, name: str, metadata: Mapping[str, str], mask: Mask) -> str:
    """What the run did that worked, with none of what it read or wrote."""
    task = " ".join(mask(state.objectives[0]).split())
    head = [f"name: {name}", f"description: {_quoted(f'For tasks such as: {task[:300]}')}"]
    head += ["metadata:", *(f"  {key}: {_quoted(value)}" for key, value in metadata.items())]
    steps = list(dict.fromkeys(_worked(state, mask)))
    worked = "\n".join(f"{n}. {step}" for n, step in enumerate(steps[:MAX_DRAFT_STEPS], 1))
    if len(steps) > MAX_DRAFT_STEPS:
        worked += f"\n\n{len(steps) - MAX_DRAFT_STEPS} more steps are left out."
    sections = {
        "The task": clipped(mask("\n\n".join(state.objectives)), 4000),
        "What worked": worked,
        "The result": clipped(mask(state.answer), 2000),
    }
    body = (f"## {title}\n\n{text}" for title, text in sections.items() if text)
    opening = f"# {name}\n\nThis is how it was done once. Adapt the steps to the task in hand."
    text = "\n\n".join(["\n".join(["---", *head, "---"]), opening, *body])
    # Claude Code runs what follows these marks, as it loads a skill.
    return mask(visible(text)).replace("!`", "! `").replace("```!", "``` !") + "\n"


def _quoted(text: str) -> str:
    return to_json(text).decode()


def _worked(state: RunState, mask: Mask) -> Iterator[str]:
    kept = set(state.history.line(state.history.head))
    for step in state.steps:
        undone = step.changes and step.number not in kept
        if step.outcome != "done" or undone or step.call.tool in ("todo_write", "tools_load"):
            continue
        effects = step.effects
        if effects.command and not effects.server:
            yield f"Run {_code(mask(effects.command))}"
        elif paths := [_relative(state, path) for path in effects.writes or effects.reads]:
            verb = "Change" if effects.writes else "Look at"
            yield f"{verb} {', '.join(map(_code, paths))}"
        else:
            arguments = to_json(from_json(step.call.arguments_json)).decode()
            yield f"Call {step.call.tool} with {_code(clipped(mask(arguments), 300))}"


def _relative(state: RunState, path: str) -> str:
    return path.removeprefix(f"{state.started.workspace}/")


def _code(text: str) -> str:
    text = clipped(text.strip(), 2000)
    if not re.search("[`\n]", text):
        return f"`{text}`"
    fence = fence_for(text)
    return "\n   ".join(["this:", fence, *text.split("\n"), fence])
