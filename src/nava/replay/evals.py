"""A run as a regression test: would it go the same way with today's prompt, tools and policy?"""

import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest

from pydantic_core import from_json, to_json

from nava.domain import events as e
from nava.domain.reports import Divergence, Replay
from nava.domain.settings import Settings
from nava.domain.tool import Tool
from nava.projections.run import RunState
from nava.replay.replay import replay

HEADER = {"nava_eval": 1}
_ABOUT_FILES = (e.WorkspaceCaptured, e.UndoStarted, e.UndoPlanned, e.UndoFinished, e.RunSealed)
# These differ from one machine or day to the next.
_INCIDENTAL = re.compile(
    r"^(Workspace|System|Date|Secrets that a call [^:]*): .*\n|NAVA_MASKED_\w+", re.M
)


def dump(records: Iterable[e.Record]) -> bytes:
    """JSON Lines, so that a change to a fixture reads well in a diff."""
    lines = (
        {"type": event.kind[0], "version": event.kind[1], "run": run, "agent": agent, "data": event}
        for _, run, agent, _, event in records
        if not isinstance(event, _ABOUT_FILES)
    )
    return b"".join(to_json(line) + b"\n" for line in (HEADER, *lines))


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


def check(
    records: list[e.Record], now: e.RunStarted, tools: Mapping[str, type[Tool]], optional: set[str]
) -> Replay:
    """`now` is how the run would start today. `optional` tools depend on the machine."""
    then = RunState(records[0]).started

    def adjust(recorded: Settings) -> Settings:
        kept = {"model", "budget"} - (now.settings.model_fields_set - {"model"})
        return now.settings.model_copy(update={key: getattr(recorded, key) for key in kept})

    before = [*_prompt_change(then, now), *_tool_changes(then, now, optional)]
    result = replay(records, tools, adjust)
    return Replay(result.steps, (*before, *result.divergences), ())


def _prompt_change(then: e.RunStarted, now: e.RunStarted) -> list[Divergence]:
    old, new = (
        _INCIDENTAL.sub(
            "", re.sub(r"(?m)^(# The project's .* from ).*/", r"\1", each.system_prompt)
        )
        for each in (then, now)
    )
    pairs = zip_longest(old.split("\n"), new.split("\n"), fillvalue="(its end)")
    changed = [Divergence(0, f"the prompt has: {a}", f"it has: {b}") for a, b in pairs if a != b]
    return changed[:1]


def _tool_changes(then: e.RunStarted, now: e.RunStarted, optional: set[str]) -> list[Divergence]:
    old, new = ({spec.name: spec for spec in each.tools} for each in (then, now))
    return [
        Divergence(
            0,
            f"{name} is {'' if name in old else 'not '}offered",
            "it is not" if name not in new else "it is" + " defined otherwise" * (name in old),
        )
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name) and (name not in optional or name in old.keys() & new)
    ]
