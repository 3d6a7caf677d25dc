"""A run as a regression test: would it go the same way with today's prompt, tools and policy?"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from pydantic_core import from_json, to_json

from nava.agents.prompt import NOTES_FROM, SKILLS
from nava.domain import events as e
from nava.domain.built_in_roles import role_names
from nava.domain.conversation import ToolSpec
from nava.domain.mcp import SEPARATOR
from nava.domain.ports import Staff
from nava.domain.reports import Divergence, Replay
from nava.domain.roles import Role
from nava.domain.secrets import Masker
from nava.domain.settings import Settings
from nava.domain.tool import Tool
from nava.projections.run import RunState, fold
from nava.replay.replay import reading_rules, replay

Change = tuple[str, str]  # What was recorded, and how it is now.

HEADER = {"nava_eval": 1}
_ABOUT_FILES = (e.WorkspaceCaptured, e.UndoStarted, e.UndoPlanned, e.UndoFinished, e.RunSealed)
_HERE = re.compile(r"^# Here\n(.+\n)*", re.M)  # It differs from one machine or day to the next.
_FOLDER = re.compile(rf"^({NOTES_FROM}).*/", re.M)
_SKILLS = re.compile(rf"(\A|\n\n)# {SKILLS}(\n- .*)+\Z")  # They are each user's to approve.
_BROWSING = ("file_list", "file_search")
_MASK = re.compile(r"NAVA_MASKED_\w+")


def dump(records: Iterable[e.Record]) -> bytes:
    """JSON Lines, so that a change to a fixture reads well in a diff."""
    lines = (
        {
            "type": event.kind[0],
            "version": event.kind[1],
            "run": run,
            "agent": agent,
            "data": _shared(event),
        }
        for _, run, agent, _, event in records
        if not isinstance(event, _ABOUT_FILES)
    )
    return b"".join(to_json(line) + b"\n" for line in (HEADER, *lines))


def _shared(event: e.Event) -> e.Event:
    return event.model_copy(update={"masks": ""}) if hasattr(event, "masks") else event


def load(text: str) -> list[e.Record]:
    """Raises ValueError, with the line, for anything but what `dump` wrote."""
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    records = []
    for number, line in lines:
        try:
            fields = from_json(line)
            if number != lines[0][0] or fields != HEADER:
                event = e.CATALOGUE[fields["type"], fields["version"]].model_validate(
                    fields["data"]
                )
                records.append(e.Record(number, fields["run"], fields["agent"], "", event))
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"line {number} is not an event that this NAVA knows") from None
    if not records or not isinstance(records[0].event, e.RunStarted):
        raise ValueError("it does not begin with the start of a run")
    if not any(isinstance(record.event, e.RunEnded | e.RunHalted) for record in records):
        raise ValueError("it is not a whole run, since it has no end")
    return records


class Today(NamedTuple):
    start: e.RunStarted  # How the run would start.
    staff: Staff
    masker: Masker
    tools: Mapping[str, type[Tool]]
    optional: Collection[type[Tool]]  # Those that depend on the machine.
    reworded: Sequence[Sequence[Change]] = ()  # What patches meant to change, the latest first.


def check(records: list[e.Record], today: Today) -> Replay:
    now = today.start

    def adjust(recorded: Settings) -> Settings:
        return now.settings.model_copy(update={"model": recorded.model})

    records, found = _with_todays_roles(records, today)
    result = replay(records, today.tools, adjust)
    state, masking = fold(records), now.settings.masking
    masker = Masker(bytes(32), masking.filters, masking.patterns)
    new_rules = reading_rules(now.settings) != reading_rules(state.settings)
    for step in state.steps:
        if step.receipt and masker.mask(step.receipt.output) != step.receipt.output:
            found.append(Divergence(step.number, "its output was shown", "part of it is masked"))
        if new_rules and step.started and (step.effects.command or step.call.tool in _BROWSING):
            why = "rules on reading have changed, and what it read is not recorded"
            found.append(Divergence(step.number, f"allow {step.call.tool}", why))
    return Replay(result.steps, (*found, *result.divergences), ())


def _with_todays_roles(
    records: list[e.Record], today: Today
) -> tuple[list[e.Record], list[Divergence]]:
    """The records with each agent's role as it is today, and the changes to prompts and tools."""
    now, staff, masker, tools, optional, _ = today
    then = RunState(records[0]).started
    first = records[0]._replace(event=then.model_copy(update={"terms": now.terms}))
    state, updated = RunState(first), [first]
    state.adopt(now.settings)
    old, new = (f"{each.system_prompt}\n\n{_SKILLS.sub('', each.brief)}" for each in (then, now))
    changes = (*_prompt_change(old, new, today), *_tool_changes(then.tools, now.tools, optional))
    found = dict.fromkeys(changes, 0)  # Each with the first step that meets it.
    for record in records[1:]:
        event = record.event
        if isinstance(event, e.AgentStarted):
            event = event.model_copy(update={"terms": _terms(event, staff, now.settings)})
        state.apply(record.agent, event)
        updated.append(record._replace(event=event))
        if isinstance(event, e.AgentStarted):
            child, parent = state.agents[event.agent], state.agents[record.agent]
            in_team = bool(parent.rules.role.members)
            brief, specs = staff.outfit(child.rules, depth=child.depth, in_team=in_team)
            for was, it_is in (
                *_prompt_change(_SKILLS.sub("", event.brief), masker.mask(brief), today),
                *_tool_changes(event.tools, specs, optional),
            ):
                found.setdefault((f"for the role {event.errand.role}, {was}", it_is), event.step)
        elif isinstance(event, e.ToolsLoaded):
            defined = [tools[spec.name].spec() for spec in event.tools if spec.name in tools]
            for change in _tool_changes(event.tools, defined, optional):
                found.setdefault(change, state.agents[record.agent].turn[-1].number)
    return updated, [Divergence(step, *change) for change, step in found.items()]


def _terms(hired: e.AgentStarted, staff: Staff, settings: Settings) -> Role:
    """If the role is gone, the replay finds the call that names it refused."""
    errand = hired.errand
    if errand.prompt or errand.role not in role_names(settings.roles):
        return hired.terms.model_copy(update={"prompt": errand.prompt})
    return staff.role(errand.role).model_copy(update={"model": hired.terms.model})


def _prompt_change(then: str, now: str, today: Today) -> list[Change]:
    """None either if the run had the wording from before one of the patches."""
    then, now = (_FOLDER.sub(r"\1", _HERE.sub("", text, 1)) for text in (then, now))
    found = list(_first_change((then, now), today.optional))
    for patch in today.reworded if found else ():
        for old, new in patch:
            now = today.masker.mask(old).join(re.split(_pattern(today.masker.mask(new)), now))
        if not any(_first_change((then, now), today.optional)):
            return []
    return found


def _first_change(texts: Change, optional: Collection[type[Tool]]) -> Iterator[Change]:
    offers = tuple(f"- {tool.suite}: " for tool in optional)
    old, new = ([line for line in t.split("\n") if not line.startswith(offers)] for t in texts)
    for a, b in zip_longest(old, new, fillvalue="(its end)"):
        if not re.fullmatch(_pattern(a), b):
            yield f"the prompt has: {a}", f"it has: {b}"
            return


def _pattern(text: str) -> str:
    """A mask stands for a value that this machine may mask otherwise, or not know."""
    return r"\S+".join(map(re.escape, _MASK.split(text)))


def _tool_changes(
    then: Sequence[ToolSpec], now: Sequence[ToolSpec], optional: Collection[type[Tool]]
) -> Iterator[Change]:
    old, new = ({spec.name: spec for spec in specs} for specs in (then, now))
    for name in sorted(old.keys() | new.keys()):
        may_lack = SEPARATOR in name or any(tool.name == name for tool in optional)
        excused = may_lack and name not in old.keys() & new
        if old.get(name) != new.get(name) and not excused:
            if name not in old:
                yield f"{name} is not offered", "it is"
            elif name not in new:
                yield f"{name} is offered", "it is not"
            else:
                yield f"{name} is offered", "it is defined otherwise"
