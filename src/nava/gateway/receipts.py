"""A call's result, as the ledger and the model get it: masked, cut to size and labelled."""

import re
from typing import Any

from pydantic_core import to_json

from nava.domain import events as e
from nava.domain.conversation import ToolCall
from nava.domain.effects import Outcome
from nava.domain.files import NOTES, ROOT, ancestors, is_a, listed, within
from nava.domain.labels import INTERNAL, PUBLIC, Label
from nava.domain.mcp import Json
from nava.domain.secrets import Masker
from nava.domain.untrusted import visible, wrap
from nava.gateway.admission import Admission, output_limit
from nava.gateway.case import spellings
from nava.gateway.confinement import label_in_reach
from nava.gateway.journal import Journal
from nava.gateway.kernel import Kernel
from nava.projections.step import Step

NOT_STARTED = "This call was not started, because the run was stopped. Send it again if needed."
_PROTOCOL_WORDS = {
    word: word
    for word in "result resultType complete content structuredContent isError type text".split()
}


def issue(call: Admission) -> None:
    places, output, effects = call.facts.places, call.output, call.effects
    outcome: Outcome = "unknown" if output.unknown else "failed" if output.failed else "done"
    declined = output.declined and bool(call.step.unseen)  # So nothing lasts, or needs settling.
    unsettled = _damage(call) if output.failed and not (effects.foreign or declined) else ""
    refused = [contact.host for contact in call.contacts if not contact.allowed]
    remedy = "The user can add them to its" if effects.server else "To ask, name them in"
    hint = refused and f"\n[It was kept from {listed(refused)}. {remedy} `network`.]"
    passed_on = call.kernel.state.started.guest and output.answer
    _finish(
        call.kernel,
        call.step,
        "denied" if declined else outcome,
        output.text + (hint or "") + _unread_notes(call),
        _label(call),
        saw={places[path].path: name for path, name in output.saw.items()},
        changes=call.changes,
        taken_back=call.taken_back,
        contacts=call.contacts,
        images=() if passed_on else output.images,
        answer=_answer(passed_on, call.kernel.masker) if passed_on else "",
        waited=output.waited and not output.failed,
        unsettled=unsettled,
        compensation=_compensation(call) if unsettled and not output.unknown else None,
    )


def _answer(answer: Json, masker: Masker) -> str:
    """With all its text masked. Pictures, sounds and other bytes stay as they are."""
    known = dict(_PROTOCOL_WORDS)  # Keys recur, and structured content repeats the text.

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            binary = (
                "blob" if "uri" in value else value.get("type") in ("image", "audio") and "data"
            )
            return {masked(k): each if k == binary else masked(each) for k, each in value.items()}
        if isinstance(value, list):
            return list(map(masked, value))
        if isinstance(value, str) and value not in known:
            known[value] = masker.mask(visible(value))
        return known[value] if isinstance(value, str) else value

    return to_json(masked(answer)).decode()


def _unread_notes(call: Admission) -> str:
    """The system prompt has the workspace's notes. A folder's own are read when they matter."""
    kernel, agent = call.kernel, call.kernel.agent
    if kernel.state.started.guest:
        return ""
    touched = [call.facts.places[path].path for path in call.output.saw]
    notes = {f"{folder}/{NOTES}" for path in touched for folder in ancestors(path)}
    unread = sorted(
        path
        for path in notes.difference(touched)
        if kernel.workspace.entry(path) and path not in agent.seen and not agent.rules.closed(path)
    )
    return f"\n[Read {listed(unread)}, which has instructions for this folder.]" if unread else ""


def refuse(kernel: Kernel, step: Step, reason: str) -> None:
    _finish(kernel, step, "denied", f"Refused: {reason}", PUBLIC)


def not_started(journal: Journal, step: Step, why: str = NOT_STARTED) -> None:
    journal.stage(e.CallFinished(step=step.number, outcome="not_started", output=why))


def _finish(
    kernel: Kernel, step: Step, outcome: Outcome, text: str, label: Label, **more: Any
) -> None:
    text = text.encode(errors="replace").decode()
    if "\0" in text:  # UTF-16 that was printed as it is. A model can read it, and a mask cannot.
        text = re.sub(r"(?:[\t-~]\0){8,}+", lambda found: found[0][::2], text)
    # Cleaning comes first, since it can join the pieces of a key.
    text = kernel.masker.mask(visible(text) if label.untrusted else text)
    full_output, limit = "", output_limit(kernel)
    if len(text) > limit:
        full_output = kernel.journal.content.put(text.encode())
        head, tail = text[: limit // 3], text[-(limit - limit // 3) :]
        line, lines = head.count("\n") + 1, text.count("\n") + 1
        text = (
            f"{head}\n[{len(text) - limit} characters are cut here, from line {line} of {lines}. "
            f'To read them: file_read(path="output:{step.number}", offset={line})]\n{tail}'
        )
    if label.untrusted:
        text = wrap(text, kernel.masker.mask(label.untrusted))
    kernel.journal.stage(
        e.CallFinished(
            step=step.number,
            outcome=outcome,
            output=text,
            full_output=full_output,
            label=label,
            **more,
        )
    )
    if not step.compensates and (warning := kernel.agent.repeats.warning):
        kernel.journal.stage(e.AgentTold(text=warning))


def _label(call: Admission) -> Label:
    effects, rules, label = call.effects, call.kernel.agent.rules, call.label
    if rules.settings.flow.labels:
        label = label.joined(rules.label_of_tool(call.step.call.tool))
        for place in call.facts.places.values():
            for path in spellings(place, folder=False):
                label = label.joined(rules.label_of(path))
    elif call.facts.places:
        label = label.joined(INTERNAL)
    tops = [ROOT] if effects.unbounded else [place.path for place in call.facts.places.values()]
    for top in tops if call.kernel.state.stains else ():
        label = label.joined(call.kernel.agent.stain_on(top))
    server = effects.server and f"the MCP server {effects.server}"
    page = effects.url or (effects.browser and call.label.untrusted)
    source = server or page or ", ".join(effects.hosts) or _downloads_in_reach(call, tops)
    if effects.screen and call.output.images:
        label = label.joined(INTERNAL).joined(Label("public", "the screen"))
    if effects.command and not effects.foreign:
        label = label.joined(label_in_reach(call.kernel, call.confinement))
        # No mask is sure to have caught what a command made of a real secret.
        if effects.secrets or any(place.holds_secrets for place in call.facts.places.values()):
            source = source or f"the output of step {call.step.number}, which had real secrets"
    return label.joined(Label(effects.level, source)) if source else label


def _downloads_in_reach(call: Admission, tops: list[str]) -> str:
    """Where a file came from that a command with the network wrote, if the call could read it."""
    downloads = call.kernel.state.downloads
    for top in tops if downloads else ():
        found = (source for path, source in downloads.items() if within(path, top))
        if source := downloads.get(top) or next(found, ""):
            return source
    return ""


def _damage(call: Admission) -> str:
    """What a failed call may have left behind that no rollback or undo can mend."""
    lost = [
        change.path
        for change in call.changes
        if is_a("uncovered", change.before) and call.grants.unrestorable(change.path)
    ]
    reasons = call.step.unseen
    if lost:
        reasons = [*reasons, f"changed {listed(lost)} with no snapshot"]
    what = "may still be running" if call.output.unknown else "failed"
    return f"It {what}, and it {' and '.join(reasons)}, which cannot be undone." if reasons else ""


def _compensation(call: Admission) -> ToolCall | None:
    try:
        tool = call.tool.compensation()
    except Exception:  # Then it goes to a person.
        return None
    name = f"compensation_{call.step.number}"
    return (
        ToolCall(id=name, tool=tool.name, arguments=tool.model_dump_json(by_alias=True))
        if tool
        else None
    )
