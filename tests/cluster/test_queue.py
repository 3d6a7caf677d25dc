"""Runs that workers take, and the way of their changes back to a folder."""

import json
import os
import re
import signal

import pytest

from nava.domain import events as e
from nava.domain.errors import UsageError
from tests import servers
from tests.rig import (
    call,
    edit,
    outcomes,
    outputs,
    read,
    sandboxed,
    shell,
    wait_for,
    with_git,
    write,
)

pytestmark = [pytest.mark.long, sandboxed]

ASKS = {"policy": {"ask": [{"write": "b"}]}}


def test_a_worker_builds_the_folder_and_its_changes_come_back_as_one_undo(cluster, rig, temporal):
    lines = [f"line {n}\n" for n in range(9)]
    rig.put({"a": "".join(lines), "old/gone": "x", ".env": "API_TOKEN=swordfish-4711-abcdef\n"})
    script = rig.script(
        read(str(rig.workspace / "a")),
        edit("a", "line 0", "zeppelin"),
        shell("pwd; cat .env; rm -r old; mkdir new; ln -s ../a new/link; printf '\\0' > new/bin"),
    )
    queued = rig.json("run", "Launch the zeppelin.", "--queue", "--model", script)
    run = queued["run_id"]
    assert [queued["status"], rig.json("runs")[0]["status"]] == ["queued"] * 2
    rig.put({"a": "".join(lines).replace("line 8", "mine")})
    before = rig.tree()

    cluster.worker(other := cluster.machine("other"))
    assert "done, 3 steps" in rig.cli("watch", run).stderr
    state = cluster.until(run, "done")
    assert outcomes(state) == ["done"] * 3
    assert str(rig.workspace) in outputs(state)[2] and "swordfish" not in outputs(state)[2]
    assert rig.tree() == before and not list(other.base.glob("nava-copy-*"))
    assert f"nava apply {run}" in rig.cli("undo", run, code=2).stderr

    rig.cli("gc", "--keep-mb", "0")  # The store has the only copy of what it made.
    assert "new/bin" in rig.cli("apply", run, "--dry-run").stdout and rig.tree() == before
    assert rig.json("apply", run)["merged"] == ["a"]
    assert rig.text("a") == rig.text("new/link") == "".join(["zeppelin\n", *lines[1:8], "mine\n"])
    assert (rig.text("new/bin"), rig.exists("old")) == ("\0", False)
    assert rig.json("apply", run)["changed"] == []
    rig.cli("undo")
    assert rig.tree() == before
    assert cluster.is_sound()

    history = temporal.cli("workflow", "show", "-w", run, "-o", "json").stdout
    assert json.loads(history)["events"][-1]["eventType"].endswith("COMPLETED")
    assert run.encode() in (stored := temporal.stored())
    assert not any(word in stored for word in (b"zeppelin", b"swordfish", bytes(rig.workspace)))


@with_git
def test_applying_keeps_to_the_folders_rules_and_to_work_that_is_in_the_way(cluster, rig):
    rig.repository({"a": "1\n"})
    cluster.worker(cluster.machine("other"))
    commit = "echo 2 > a; echo 2 > b; git add -A; git -c user.name=x -c user.email=x commit -qm two"
    cluster.until(run := cluster.submit(shell(commit), "Done.", write("a", "3\n")), "done")
    rig.put({"a": "mine\n"})
    assert rig.json("apply", run, code=1)["conflicts"][0]["path"] == "a"
    rig.put({"nava.yaml": "policy: {deny: [{write: b}]}"})
    assert "Nothing was written" in rig.cli("apply", run, "--force", code=1).stderr
    assert (rig.text("a"), rig.exists("b")) == ("mine\n", False)
    rig.sh("rm nava.yaml")
    rig.cli("apply", run, "--force")
    assert rig.sh("git status --short; git log --format=%s; git fsck") == "two\nfirst\n"
    rig.cli("undo")
    assert (rig.text("a"), rig.sh("git log --format=%s")) == ("mine\n", "first\n")
    rig.cli("redo")

    assert rig.json("run", "One more.", "--continue", run)["status"] == "queued"
    assert cluster.until(run, "done").objectives[-1] == "One more."
    assert rig.json("apply", run)["changed"] == ["a"] and rig.text("a") == "3\n"


def test_what_is_too_large_for_a_snapshot_is_kept_since_the_copy_is_not(cluster, rig):
    rig.put({"part": "x" * 700_000, "odd/plain": "1"})
    (rig.workspace / "link").symlink_to(rig.workspace / "odd/plain")
    pack = shell("cat part part > all; rm part; echo 1 > odd/$(printf 'caf\\351')")
    limits = {"snapshots": {"max_file_mb": 1, "max_store_mb": 1}}
    run = cluster.submit(pack, write("b", "1"), read("link"), settings=ASKS | limits)
    assert "not done, but queued" in rig.cli("apply", run).stdout
    cluster.worker(cluster.machine("other"))
    cluster.until(run, "waiting")
    rig.cli("approve", rig.json("approvals")[0]["id"])
    assert outcomes(cluster.until(run, "done")) == ["done"] * 3
    rig.cli("gc", "--keep-mb", "0")
    assert "--workspace" in rig.cli("apply", run, cwd=rig.user_home, code=2).stderr
    rig.cli("apply", cwd=rig.workspace / "odd")
    assert (len(rig.text("all")), rig.exists("part")) == (1_400_000, False)
    assert rig.text(os.fsdecode(b"odd/caf\xe9")) == "1\n"


def test_a_second_apply_brings_what_is_new_since_the_first(cluster, rig):
    rig.put({"a": "good"})
    cluster.worker(cluster.machine("other"))
    turns = shell("echo bad > a; touch junk kept"), "Done.", shell("printf good > a; rm junk")
    cluster.until(run := cluster.submit(*turns), "done")
    with rig.nava() as nava:
        nava.apply(run, "test")
        rig.put({"kept": "mine"})
        nava.resume(run, "Put that right.")
        cluster.until(run, "done")
        nava.apply(run, "test")
        assert {path: data for path, (_, data) in rig.tree().items()} == {
            "a": b"good",
            "kept": b"mine",
        }
        assert not nava.replay(run, execute=True).files


@with_git
@pytest.mark.parametrize("since", ["echo 1 > mine; git add mine", "git tag v1; git gc -q"])
def test_commits_get_a_branch_of_their_own_once_git_has_moved_on(cluster, rig, since):
    rig.repository({"a": "1\n"})
    cluster.worker(cluster.machine("other"))
    commit = "echo 2 > a; git -c user.name=x -c user.email=x commit -qam two"
    cluster.until(run := cluster.submit(shell(commit)), "done")
    rig.sh(since)
    branch = re.search(r"branch (nava-[\w-]+)", rig.cli("apply", run).stdout)[1]
    assert rig.sh(f"git fsck; git log --format=%s {branch}") == "two\nfirst\n"
    assert rig.sh("git log --format=%s; git status --short a") == "first\n M a\n"


def test_a_run_waits_with_no_worker_and_an_answer_wakes_it(cluster, rig):
    first = cluster.worker(cluster.machine("one"), most=1)
    run = cluster.submit(write("a", "1"), write("b", "1"), read("a"), settings=ASKS)
    cluster.until(run, "waiting")
    cluster.until(cluster.submit(), "done")  # Its one place is free.
    first.terminate()
    assert first.wait(60) == 0
    cluster.worker(two := cluster.machine("two"))
    wait_for(lambda: "Taking" in (two.base / "log").read_text(), 60)
    assert "resume" not in rig.cli("approve", rig.json("approvals")[0]["id"]).stdout
    assert outcomes(cluster.until(run, "done")) == ["done"] * 3
    assert cluster.is_sound()


@pytest.mark.parametrize(
    "blow", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM], ids=lambda blow: blow.name
)
def test_another_worker_goes_on_and_repeats_nothing(cluster, rig, world, blow):
    paths = ["/1", "/hold", "/3", "/4"]
    settings = world.settings | {"budget": {"max_steps": 3}}
    first = cluster.worker(cluster.machine("one"))
    run = cluster.submit(*map(world.effect, paths), settings=settings)
    wait_for(lambda: "/hold" in world.seen, 60)
    first.send_signal(blow)
    cluster.worker(cluster.machine("two"))
    if blow != signal.SIGTERM:  # Nobody knows whether /hold was sent, so the next one asks.
        cluster.until(run, "waiting")
        rig.cli("approve", rig.json("approvals")[0]["id"])
    state = cluster.until(run, "stopped")
    assert "max_steps" in state.reason  # One budget, on both machines.
    assert outcomes(state)[:3] == [
        "done",
        "failed" if blow == signal.SIGTERM else "unknown",
        "done",
    ]

    size = len(rig.events(None))
    world.go.set()
    if blow == signal.SIGSTOP:
        first.send_signal(signal.SIGCONT)
        wait_for(lambda: "taken over" in (rig.base / "one/log").read_text(), 60)
    assert (world.seen, len(rig.events(None))) == (paths[:3], size)
    rig.cli("apply", run)
    assert rig.text("sent") == "/1\n/3\n"
    assert cluster.is_sound()


def test_the_kill_switch_stops_workers_and_holds_the_queue(cluster, rig, world):
    cluster.worker(cluster.machine("one"))
    running = cluster.submit(world.effect("/hold"), settings=world.settings)
    wait_for(lambda: world.seen, 60)
    rig.cli("kill")
    cluster.until(running, "stopped")
    later = cluster.submit(write("a", "1"))
    assert rig.json("show", later)["status"] == "queued"
    rig.cli("kill", "--clear")
    cluster.until(later, "done")
    (rig.base / "one/nava/kill").touch()  # As `nava kill` leaves it when the database is away.
    rig.cli("resume", running)
    with rig.nava() as nava:
        wait_for(nava.killed, 60)
        wait_for(lambda: not (rig.base / "one/nava/kill").exists())
        nava.kill("test", clear=True)
    cluster.until(running, "done")
    assert cluster.is_sound()


def test_one_run_can_be_cancelled_whatever_it_is_doing(cluster, rig, world):
    never = cluster.submit(world.effect("/never"), settings=world.settings)
    assert rig.json("cancel", never)["status"] == "stopped"
    cluster.worker(cluster.machine("one"))
    waiting = cluster.submit(write("b", "1"), settings=ASKS)
    running = cluster.submit(*map(world.effect, ("/hold", "/never")), settings=world.settings)
    wait_for(lambda: world.seen, 60)
    cluster.until(waiting, "waiting")
    for run in (waiting, running):
        rig.cli("cancel", run)
        assert "cancelled" in cluster.until(run, "stopped").reason
    assert (world.seen, rig.json("approvals")) == (["/hold"], [])
    assert "not queued" in rig.cli("cancel", rig.run().id, code=2).stderr


def test_a_schedule_starts_runs_until_it_is_cancelled(cluster, rig, temporal):
    rig.put({"a": "1"})
    how = ("run", "Count the zeppelins.", "--model", rig.script(read("a")), "--schedule")
    assert "Temporal did not take it" in rig.cli(*how, "61 * * * *", code=2).stderr
    assert "No time fits" in rig.cli(*how, "0 9 31 2 *", code=2).stderr
    assert rig.json("runs") == []
    schedule = rig.json(*how, "* * * * * * *")["run_id"]  # With seconds.
    assert [each["run_id"] for each in rig.json("schedules")] == [schedule]
    cluster.worker(cluster.machine("one"))
    with rig.nava() as nava:
        wait_for(lambda: sum(run.status == "done" for run in nava.runs()) >= 2, 60)
        done = next(run for run in nava.runs() if run.status == "done")
        assert outcomes(nava.state(done.run_id)) == ["done"]
    rig.cli("cancel", schedule)
    assert rig.json("schedules") == [] and schedule not in temporal.cli("schedule", "list").stdout
    assert b"zeppelin" not in temporal.stored()
    assert cluster.is_sound()


def test_temporal_can_lose_all_that_it_holds(cluster, rig, temporal):
    lost = servers.Temporal()
    cluster.use(lost.address)
    run = cluster.submit(write("a", "1"))
    lost.close()
    said = rig.cli("run", "x", "--queue", "--model", rig.script(), code=1).stderr
    assert f"Cannot reach Temporal at {lost.address}" in said and len(rig.json("runs")) == 1
    cluster.use(temporal.address)
    cluster.worker(cluster.machine("one"))
    cluster.until(run, "done")


def test_a_worker_adds_its_own_rules_and_says_what_it_lacks(cluster, rig):
    other = cluster.machine("other")
    (other.home / "nava.yaml").write_text(
        "{policy: {deny: [{write: b}]}, masking: {patterns: {id: CUST-.+}}, budget: {max_steps: 3}}"
    )
    worker = cluster.worker(other)
    skill = "---\nname: notes\ndescription: For notes.\n---\nBe brief."
    rig.put({".agents/skills/notes/SKILL.md": skill, "id": "CUST-123456"})
    rig.cli("skills", "approve", "notes")
    calls = write("b", "1"), call("skill_load", name="notes"), read("id"), read("id")
    state = cluster.until(cluster.submit(*calls), "stopped")
    assert outcomes(state)[:3] == ["denied", "done", "done"]
    assert "CUST-" not in outputs(state)[2]

    with rig.nava(model="anthropic:claude-x") as nava:
        run = nava.queue().submit("x").run_id
    assert "ANTHROPIC_API_KEY" in cluster.until(run, "failed").reason
    assert not any(isinstance(each, e.ModelRequested) for each in rig.events(run))

    other.cli("run", "x", "--schedule", "0 0 1 1 *", "--model", rig.script())
    assert "Cancelled" in rig.cli("ledger", "revoke", "other").stderr
    assert rig.json("schedules") == []
    cluster.submit()
    assert worker.wait(60) == 1 and "revoked" in (other.base / "log").read_text()


@pytest.mark.parametrize("name", ["TEMPORAL_NAMESPACE", "TEMPORAL_PROFILE"])
def test_a_slip_in_temporals_own_settings_is_named(cluster, rig, monkeypatch, name):
    monkeypatch.setenv(name, "nowhere")
    assert "nowhere" in rig.cli("worker", code=2).stderr


def test_it_says_what_a_queue_needs(rig):
    (rig.home / "conf.d/ledger.yaml").unlink(missing_ok=True)
    with rig.nava() as nava, pytest.raises(UsageError, match="PostgreSQL"):
        nava.queue()
