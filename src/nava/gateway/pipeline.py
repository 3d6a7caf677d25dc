"""The way of a tool call, top to bottom.

Each step takes the calls that are still going and returns those that go on. Several travel
together only if none of them changes a file. Events are staged as they happen and made durable
where something depends on them: `lock` and `snapshot` commit before `run` can have an effect.
"""

import os
import time
from collections.abc import Callable, Sequence

from nava.domain import events as e
from nava.domain.effects import NO_EFFECTS, Lock, lock_root
from nava.domain.errors import Declined, LedgerError, NavaError
from nava.domain.files import ROOT
from nava.domain.interrupt import Interrupted
from nava.domain.tool import Output, Tool
from nava.gateway import approval, between, foreign, receipts
from nava.gateway.admission import LEASE_S, Admission
from nava.gateway.checks import case_of, declared, judge_call, parse
from nava.gateway.kernel import Kernel
from nava.gateway.post_check import review
from nava.projections.step import Step

MAX_THREADS = 8

Calls = list[Admission]
Request = tuple[Step, Tool | str]


def pass_through(kernel: Kernel, requests: Sequence[Request]) -> None:
    calls = decide(kernel, requests)
    for step in STEPS:
        if calls:
            calls = step(kernel, calls)


def conclude(kernel: Kernel, step: Step, problem: str = "") -> None:
    """Give a parked call its result."""
    parsed = parse(step.call, kernel.tools, kernel.agent)
    if isinstance(parsed, str) or step.decided is None:  # Its tool has changed since.
        receipts.refuse(kernel, step, str(parsed))
        return
    call = Admission(kernel, step, parsed, step.effects, step.decided.facts)
    _run_body(call)
    if problem:
        call.output = Output(f"{problem}\n{call.output.text}", failed=True)
    receipts.issue(call)


def decide(kernel: Kernel, requests: Sequence[Request]) -> Calls:
    """Budget, loop guard, schema, scope, errands, policy, flow and risk: see checks.py."""
    admitted = []
    for step, parsed in requests:
        kernel.journal.stage(decided := judged(kernel, step, parsed))
        if isinstance(parsed, str) or decided.verdict.decision == "deny":
            receipts.refuse(kernel, step, decided.verdict.reason)
        else:
            admitted.append(Admission(kernel, step, parsed, step.effects, decided.facts))
    return admitted


def judged(kernel: Kernel, step: Step, parsed: Tool | str) -> e.CallDecided:
    effects = declared(parsed)
    facts = kernel.facts(effects or NO_EFFECTS)
    verdict = judge_call(case_of(kernel.agent, facts, step, parsed))
    return e.CallDecided(step=step.number, effects=effects, facts=facts, verdict=verdict)


def approve(kernel: Kernel, calls: Calls) -> Calls:
    """Ask a person where the verdict says so, unless they have answered already."""
    going = []
    for call in calls:
        if call.step.decision == "ask":
            request = approval.request_for(call)
            if (answer := approval.ask(kernel, call.step, request)) is None:
                break
            if not answer.approved:
                why = f"This needs approval, and did not get it. {request.reason}"
                receipts.refuse(kernel, call.step, why)
                continue
        going.append(call)
    return going


def lock(kernel: Kernel, calls: Calls) -> Calls:
    """Take all locks in one commit, which cannot deadlock. It also makes the intent durable."""
    started = [e.CallStarted(step=call.step.number, locks=_locks(call)) for call in calls]
    wanted, held = [lock for each in started for lock in each.locks], kernel.state.held
    while any(
        lock.clashes(other.path, other.exclusive)
        for locks in held.values()
        for other in locks
        for lock in wanted
    ):
        kernel.pause()  # For an agent of this run. The commit finds those of any other.
    kernel.journal.commit_locking(started, kernel.nap)
    return calls


def lease(kernel: Kernel, calls: Calls) -> Calls:
    """Lend each call the secrets that it was cleared for, for its own hosts and no others."""
    for call in calls:
        call.leased = {name: kernel.vault[name].value for name in call.effects.secrets}
        call.leased_at = time.monotonic()
        for name in call.leased:
            number, hosts = call.step.number, call.effects.hosts
            kernel.journal.stage(
                e.LeaseGranted(step=number, secret=name, hosts=hosts, term_s=LEASE_S)
            )
    return calls


def snapshot(kernel: Kernel, calls: Calls) -> Calls:
    """Make sure that the ledger holds what is about to be overwritten."""
    for call in calls:
        if call.effects.changes_files and call.effects.foreign:
            foreign.observe(call)
        elif call.effects.changes_files:
            between.observe(kernel, call.watched)
    kernel.journal.commit()
    return calls


def recheck(kernel: Kernel, calls: Calls) -> Calls:
    """Now that the locks are held, all must be as it was when the call was judged."""
    going = []
    for call in calls:
        # The switch first: a clear cancels approvals before it turns the switch off.
        if kernel.stopping() or _approval_cancelled(kernel, call.step):
            receipts.not_started(kernel.journal, call.step)
        elif kernel.facts(call.effects).agree_with(call.facts):
            going.append(call)
        else:
            why = "A path changed after it was checked. Send the call again."
            receipts.refuse(kernel, call.step, why)
    return going


def park(kernel: Kernel, calls: Calls) -> Calls:
    """A call that waits for other agents stays open here. `conclude` takes it on."""
    return [call for call in calls if not call.effects.waits]


def run(kernel: Kernel, calls: Calls) -> Calls:
    # Alone, so that no other agent's look finds its change half made.
    if calls[0].watched and not calls[0].effects.foreign:
        _run_body(calls[0])
        return calls
    with kernel.away():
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
        elif call.effects.job and kernel.jobs and not kernel.state.commanding:
            between.observe(kernel)
    return calls


def receipt(kernel: Kernel, calls: Calls) -> Calls:
    """Mask and label the output, and record it. That ends the locks and leases."""
    for call in calls:
        receipts.issue(call)
    return calls


STEPS: Sequence[Callable[[Kernel, Calls], Calls]] = (
    approve,
    lock,
    lease,
    snapshot,
    recheck,
    park,
    run,
    post_check,
    receipt,
)


def _approval_cancelled(kernel: Kernel, step: Step) -> bool:
    return step.decision == "ask" and not kernel.journal.still_answered(step.question_id())


def _locks(call: Admission) -> tuple[Lock, ...]:
    state, effects = call.kernel.state, call.effects
    root = lock_root(state.id, state.started.workspace, on_copy=state.started.on_copy)
    if effects.foreign:  # It may be waiting at its own agent's prompt: see foreign.py.
        return ()
    places = call.facts.places
    wanted = {places[path].path: False for path in effects.reads}
    wanted |= {places[path].path: True for path in effects.writes}
    if effects.unbounded:
        wanted[ROOT] = True
    return tuple(
        Lock(path=os.path.normpath(os.path.join(root, path)), exclusive=exclusive)
        for path, exclusive in wanted.items()
    )


def _run_body(call: Admission) -> None:
    try:
        if missing := call.kernel.lacking(call.tool.extra):
            raise Declined(missing)
        call.kernel.journal.confirm()
        call.output = call.tool.run(call)
    except LedgerError:
        raise
    except Interrupted:
        call.output = Output("[Stopped: the user interrupted it.]", failed=True)
    except NavaError as error:
        call.output = Output(str(error), failed=True, declined=isinstance(error, Declined))
    except OSError as error:
        call.output = Output(f"{error.strerror or error}: {error.filename or ''}", failed=True)
    except Exception as error:  # A broken tool fails its call, not the run.
        call.output = Output(f"The tool failed: {error!r}", failed=True)
