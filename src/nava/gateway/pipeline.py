"""The way of a tool call, top to bottom.

Each step takes the calls that are still going and returns those that go on. Several travel
together only if none of them changes a file. Events are staged as they happen and made durable
where something depends on them: `lock` and `snapshot` commit before `run` can have an effect.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

from nava.domain import events as e
from nava.domain.conversation import ToolCall
from nava.domain.effects import NO_EFFECTS, Lock, Outcome, unseen_effects
from nava.domain.errors import LedgerError, NavaError
from nava.domain.files import ROOT, is_a, listed
from nava.domain.ports import Question
from nava.domain.tool import Output, Tool
from nava.gateway import between
from nava.gateway.admission import Admission, output_limit
from nava.gateway.checks import TOOL_CHECKS, Case, declared, judge
from nava.gateway.kernel import Kernel
from nava.gateway.post_check import review
from nava.projections.step import Step

MAX_THREADS = 8

Calls = list[Admission]


def pass_through(kernel: Kernel, requests: Sequence[tuple[Step, Tool | str]]) -> None:
    calls = decide(kernel, requests)
    for step in STEPS:
        if calls:
            calls = step(kernel, calls)


def decide(kernel: Kernel, requests: Sequence[tuple[Step, Tool | str]]) -> Calls:
    """Budget, schema, scope and policy: see checks.py."""
    admitted = []
    for step, parsed in requests:
        effects, problem = declared(parsed)
        facts = kernel.facts(effects or NO_EFFECTS)
        case = Case(kernel.state, facts, step, effects or NO_EFFECTS, problem)
        verdict = judge(case, TOOL_CHECKS)
        kernel.journal.stage(
            e.CallDecided(step=step.number, effects=effects, facts=facts, verdict=verdict)
        )
        if isinstance(parsed, str) or verdict.decision == "deny":
            _refuse(kernel, step, verdict.reason)
        else:
            admitted.append(Admission(kernel, step, parsed, case.effects, facts))
    return admitted


def approve(kernel: Kernel, calls: Calls) -> Calls:
    """Ask a person where the verdict says so, unless they have answered already."""
    going = []
    for call in calls:
        step = call.step
        reason = step.decided.verdict.reason if step.decided else ""
        if step.waiting:
            answer = kernel.ask_person(Question(step.number, step.call, reason))
            if answer is None:
                break
            kernel.journal.stage(e.CallAnswered(step=step.number, **answer._asdict()))
        if step.decision == "ask" and not step.approved:
            _refuse(kernel, step, f"This needs approval, and did not get it. {reason}")
        else:
            going.append(call)
    return going


def lock(kernel: Kernel, calls: Calls) -> Calls:
    """Take all locks in one commit, which cannot deadlock. It also makes the intent durable."""
    started = [e.CallStarted(step=call.step.number, locks=_locks(call)) for call in calls]
    kernel.journal.commit_locking(started, kernel.interrupt)
    return calls


def snapshot(kernel: Kernel, calls: Calls) -> Calls:
    """Make sure that the ledger holds what is about to be overwritten."""
    for call in calls:
        if call.effects.changes_files:
            between.observe(kernel, call.watched)
    kernel.journal.commit()
    return calls


def recheck(kernel: Kernel, calls: Calls) -> Calls:
    """Now that the locks are held, each path must still lead where it led when it was judged."""
    going = []
    for call in calls:
        if kernel.facts(call.effects).places == call.facts.places:
            going.append(call)
        else:
            _refuse(kernel, call.step, "A path changed after it was checked. Send the call again.")
    return going


def run(kernel: Kernel, calls: Calls) -> Calls:
    if len(calls) == 1:
        _run_body(calls[0])
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(MAX_THREADS) as threads:
            list(threads.map(_run_body, calls))
    return calls


def post_check(kernel: Kernel, calls: Calls) -> Calls:
    """See what really changed, and take back what must not stay: see post_check.py."""
    for call in calls:
        if call.effects.changes_files:
            review(call)
        elif call.effects.job and kernel.jobs:
            between.observe(kernel)
    return calls


def receipt(kernel: Kernel, calls: Calls) -> Calls:
    """Record the outcome, which releases the locks."""
    for call in calls:
        places, output = call.facts.places, call.output
        unsettled = _damage(call) if output.failed else ""
        _finish(
            kernel,
            call.step,
            "failed" if output.failed else "done",
            output.text,
            saw={places[path].path: name for path, name in output.saw.items()},
            changes=call.changes,
            taken_back=call.taken_back,
            unsettled=unsettled,
            compensation=_compensation(call) if unsettled else None,
        )
    return calls


STEPS: Sequence[Callable[[Kernel, Calls], Calls]] = (
    approve,
    lock,
    snapshot,
    recheck,
    run,
    post_check,
    receipt,
)


def _locks(call: Admission) -> tuple[Lock, ...]:
    root, effects = call.kernel.state.started.workspace, call.effects
    wanted = {place.path: path in effects.writes for path, place in call.facts.places.items()}
    if effects.command:
        wanted[ROOT] = True
    return tuple(
        Lock(path=os.path.normpath(os.path.join(root, path)), exclusive=exclusive)
        for path, exclusive in wanted.items()
    )


def _run_body(call: Admission) -> None:
    try:
        call.output = call.tool.run(call)
    except LedgerError:
        raise
    except NavaError as error:
        call.output = Output(str(error), failed=True)
    except OSError as error:
        call.output = Output(f"{error.strerror or error}: {error.filename or ''}", failed=True)
    except Exception as error:  # A broken tool fails its call, not the run.
        call.output = Output(f"The tool failed: {error!r}", failed=True)


def _damage(call: Admission) -> str:
    """What a failed call may have left behind that no rollback or undo can mend."""
    lost = [c.path for c in call.changes if is_a("uncovered", c.before) and call.granted(c.path)]
    reasons = unseen_effects(call.effects, call.facts)
    reasons += [f"changed {listed(lost)} with no snapshot"] * bool(lost)
    return f"It failed, and it {' and '.join(reasons)}, which cannot be undone." * bool(reasons)


def _compensation(call: Admission) -> ToolCall | None:
    try:
        tool = call.tool.compensation()
    except Exception:  # Then it goes to a person.
        return None
    name = f"compensation_{call.step.number}"
    return ToolCall(id=name, tool=tool.name, arguments=tool.model_dump_json()) if tool else None


def _refuse(kernel: Kernel, step: Step, reason: str) -> None:
    _finish(kernel, step, "denied", f"Refused: {reason}")


def _finish(kernel: Kernel, step: Step, outcome: Outcome, text: str, **more: Any) -> None:
    text, full_output, limit = text.encode(errors="replace").decode(), "", output_limit(kernel)
    if len(text) > limit:
        full_output = kernel.journal.content.put(text.encode())
        head, tail = text[: limit // 3], text[-(limit - limit // 3) :]
        line, lines = head.count("\n") + 1, text.count("\n") + 1
        text = (
            f"{head}\n[{len(text) - limit} characters are cut here, from line {line} of {lines}. "
            f'To read them: file_read(path="output:{step.number}", offset={line})]\n{tail}'
        )
    kernel.journal.stage(
        e.CallFinished(
            step=step.number, outcome=outcome, output=text, full_output=full_output, **more
        )
    )
