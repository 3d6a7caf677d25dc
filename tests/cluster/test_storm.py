"""Many runs over four workers, while workers are killed and frozen and the database crashes.

NAVA_TEST_STORM_RUNS=200 is the whole of it. With `-s -n0` it prints what happened.
"""

import itertools
import os
import random
import signal
import time
from collections import Counter

import pytest

from nava.domain import events as e
from tests.rig import sandboxed, wait_for, write

RUNS = int(os.environ.get("NAVA_TEST_STORM_RUNS", "24"))
EFFECTS = 5
EFFECTS_PER_BLOW = 25


@sandboxed
@pytest.mark.long
@pytest.mark.timeout(120 + 5 * RUNS)
def test_every_run_ends_or_waits_and_no_effect_is_repeated(cluster, rig, postgres, world):
    settings = {"policy": world.settings["policy"] | {"ask": [{"write": "asks"}]}}
    runs = []
    for n in range(RUNS):
        calls = [world.effect(f"/{n}/{step}") for step in range(EFFECTS)]
        calls[2:2] = [write("asks" if n % 4 == 0 else "plain", str(n))]
        runs.append(cluster.submit(*calls, settings=settings))
    unanswered = set(runs[::8])
    machines = [cluster.machine(f"worker{n}") for n in range(4)]
    workers = list(map(cluster.worker, machines))
    chance, blows, frozen = random.Random(1), Counter(), {}
    kinds = itertools.cycle(["killed", "frozen", "database"])

    def strike(kind):
        blows[kind] += 1
        victim = chance.choice([n for n in range(4) if workers[n] not in frozen] or [0])
        if kind == "killed":
            workers[victim].kill()
            workers[victim] = cluster.worker(machines[victim])
        elif kind == "frozen":
            workers[victim].send_signal(signal.SIGSTOP)
            frozen[workers[victim]] = time.monotonic() + cluster.lease_s * chance.uniform(2, 4)
        else:
            postgres.stop()
            postgres.start()

    with rig.nava() as nava:

        def settled():
            if len(world.seen) >= EFFECTS_PER_BLOW * (blows.total() + 1):
                strike(next(kinds))
            for worker in [each for each, until in frozen.items() if until < time.monotonic()]:
                worker.send_signal(signal.SIGCONT)
                del frozen[worker]
            for question in nava.approvals():
                if question.run not in unanswered:
                    nava.answer(question.id, approved=True, by="test")
            time.sleep(0.1)
            open_ended = {run.run_id: run.status for run in nava._listings.for_workers()}
            return not frozen and all(
                run in unanswered and status == "waiting" for run, status in open_ended.items()
            )

        began = time.monotonic()
        wait_for(settled, 60 + 4 * RUNS)
        took_s, states = time.monotonic() - began, list(map(nava.state, runs))
        deaths = sum(isinstance(r.event, e.RunHalted) and r.event.lost_track for r, _ in nava.log())

    statuses = Counter(state.status for state in states)
    results = Counter(step.outcome for state in states for step in state.steps if step.receipt)
    print(f"{took_s:.0f} s", dict(blows), dict(statuses), dict(results), f"{deaths} takeovers")
    assert set(statuses) == {"done", "waiting"}
    assert len(blows) == 3 and deaths
    assert len(world.seen) == len(set(world.seen))
    for n, state in enumerate(states):
        sending = [step for step in state.steps if step.call.tool == "shell"]
        for number, step in enumerate(sending):
            arrived = f"/{n}/{number}" in world.seen
            assert arrived if step.outcome == "done" else step.started or not arrived
        assert len(sending) == EFFECTS or state.id in unanswered
    assert cluster.is_sound()
