"""Rules, the ceiling, roles and switches, as a run meets them."""

import json

import pytest

from nava.domain.errors import UsageError
from nava.domain.ports import Observer
from tests.minds import delegate, script
from tests.rig import call, no, outcomes, outputs, read, sandboxed, shell, with_git, write, yes


def rules(**kinds):
    return {"policy": kinds}


def users_settings(rig, settings, name="nava.yaml"):
    (path := rig.home / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


def decisions(state):
    return [step.decision for step in state.steps]


@sandboxed
@with_git
def test_a_denied_command_is_refused_in_any_spelling_and_with_its_whole_chain(rig):
    rig.repository({"a": "1"})
    rig.put({"untracked": "1"})
    spellings = [
        "touch made && git clean -fd",
        "git -C . clean -fd",
        "/usr/bin/env git 'clean' -fd",
        "bash -c 'git clean -fd'",
        "echo $(git clean -fd)",
        "git clean",
    ]
    calls = [*map(shell, spellings), shell("git $X -fd"), shell('echo "git clean"')]
    state = rig.run(*calls, settings=rules(deny=[{"shell": "git clean *"}]), approver=no)
    assert decisions(state) == ["deny"] * 6 + ["ask", "allow"]
    assert outputs(state)[-1] == "git clean"
    assert rig.exists("untracked") and not rig.exists("made")


@sandboxed
def test_an_allow_rule_covers_only_its_own_command_of_a_chain(rig):
    commands = ["echo a", "echo a && touch made", "echo a | tee made", "echo $(touch made)"]
    calls = [shell(command, network=["127.0.0.1:9"]) for command in commands]
    state = rig.run(*calls, settings=rules(allow=[{"shell": "echo *"}]), approver=no)
    assert decisions(state) == ["allow", "ask", "ask", "ask"]
    assert not rig.exists("made")


@sandboxed
def test_path_rules_hold_for_commands(rig):
    rig.put({"private/a": "hidden words", "migrations/1": "old", "docs/a": "old"})
    before = rig.tree()
    state = rig.run(
        shell("cat private/a; grep -r hidden .; ln -s private/a link; cat link; rm link"),
        shell("echo x > migrations/1; echo x > migrations/2; mv migrations moved"),
        shell("echo x > new.lock; echo x > docs/a"),
        shell("cat private/a", paths=["private"]),
        shell("cat private/a; echo x > migrations/1; echo x > docs/a", paths=["."]),
        settings=rules(
            deny=[{"read": "private/**"}, {"write": "migrations/**"}, {"write": "*.lock"}],
            ask=[{"write": "docs/**"}],
        ),
        approver=yes,
    )
    assert "hidden words" not in "".join(outputs(state))
    assert rig.tree() == before


@sandboxed
def test_a_path_under_an_ask_rule_opens_to_a_command_that_asks_for_it(rig):
    rig.put({"docs/a": "old"})
    ask = rules(ask=[{"write": "docs/**"}])
    state = rig.run(shell("echo new > docs/a", paths=["docs"]), settings=ask, approver=yes)
    assert (decisions(state), rig.text("docs/a")) == (["ask"], "new\n")


@pytest.mark.parametrize(
    "pattern", ["{base}/project/private/**", "/private", "~/link/private/", "{base}/user/link/pr*"]
)
def test_a_rule_can_name_a_path_from_the_root_or_from_home(rig, pattern):
    (rig.user_home / "link").symlink_to(rig.workspace)
    rig.put({"private/a": "1", "deep/private/a": "1"})
    deny = rules(deny=[{"read": pattern.format(base=rig.base)}])
    state = rig.run(read("private/a"), read("deep/private/a"), settings=deny)
    assert outcomes(state) == ["denied", "done"]


@sandboxed
@pytest.mark.parametrize("rule", [{"write": "~/data/kept/**"}, {"read": "~/data/*/*.txt"}])
def test_approving_a_folder_outside_does_not_lift_a_deny_rule_within_it(rig, rule):
    (kept := rig.user_home / "data/kept/a.txt").parent.mkdir(parents=True)
    kept.write_text("old")
    (free := rig.user_home / "free").mkdir()
    rig.run(
        shell(f"echo new > {kept}", paths=["~/data"]),
        shell(f"echo new > {kept}", paths=["~/data/kept"]),
        shell(f"echo new > {free}/a", paths=["~/free"]),
        settings=rules(deny=[rule]),
        approver=yes,
    )
    assert (kept.read_text(), (free / "a").read_text()) == ("old", "new\n")


def test_a_role_holds_no_more_than_the_ceiling(rig):
    rig.put({"src/a": "1", "docs/a": "1", "other/a": "1"})
    settings = {
        "ceiling": {"tools": ["file_*"], "read": ["src", "docs"], "write": ["src"]},
        "roles": {"writer": {"tools": ["file_read", "file_write", "shell"], "write": ["."]}},
    }
    refused = [shell("true"), call("file_list"), read("other/a"), write("docs/b", "1")]
    steps = *refused, read("docs/a"), write("src/b", "1")
    state = rig.run(*steps, settings=settings, role="writer", approver=yes)
    assert outcomes(state) == ["denied"] * 4 + ["done"] * 2
    assert {tool.name for tool in state.started.tools} == {"file_read", "file_write"}


@sandboxed
def test_the_ceiling_holds_for_commands(rig):
    rig.put({"src/a": "1", "docs/a": "1", "other/a": "hidden words"})
    ceiling = {"ceiling": {"read": ["src", "docs"], "write": ["src"]}}
    command = "cat other/a; for f in src/a docs/a docs/b top; do echo 2 > $f; done"
    assert "hidden words" not in rig.output(shell(command), settings=ceiling)
    assert (rig.text("src/a"), rig.text("docs/a")) == ("2\n", "1")
    assert not rig.exists("docs/b") and not rig.exists("top")


def test_a_later_file_cannot_raise_the_ceiling(rig):
    users_settings(rig, {"ceiling": {"write": ["src"]}}, "conf.d/10-team.yaml")
    state = rig.run(write("a", "1"), write("src/a", "1"), settings={"ceiling": {"write": ["."]}})
    assert outcomes(state) == ["denied", "done"]


@pytest.mark.parametrize(
    ("switch", "step"),
    [
        ("enable_terminal_execution", shell("touch a")),
        ("enable_code_mutation", write("a", "1")),
        ("enable_external_integrations", call("web_fetch", url="http://127.0.0.1:9/")),
        ("enable_external_integrations", shell("touch a", network=["127.0.0.1:9"])),
        ("enable_docker_sandboxing", call("container_create", image="none")),
    ],
)
def test_a_switch_that_is_off_refuses_its_calls(rig, switch, step):
    state = rig.run(step, settings={"security_switches": {switch: False}}, approver=yes)
    assert outcomes(state) == ["denied"] and switch in outputs(state)[0]


@sandboxed
def test_commands_still_read_a_workspace_that_is_read_only(rig):
    rig.put({"a": "words"})
    off = {"security_switches": {"enable_code_mutation": False}}
    assert "words" in rig.output(shell("cat a; rm a; touch b"), settings=off)
    assert list(rig.tree()) == ["a"]


@pytest.mark.parametrize("section", ["budget", "role"])
def test_an_agent_waits_to_keep_to_its_rate(rig, section):
    limit = {"max_calls_per_minute": 2}
    settings = {"budget": limit} if section == "budget" else {"roles": {"general": limit}}

    class Impatient(Observer):
        def notice(self, message):
            assert "rate limit" in message
            nava.interrupt.request()

    script = rig.script([read("a"), read("b"), read("c")])
    with rig.nava(model=script, config=rig.yaml(settings), observer=Impatient()) as nava:
        state = nava.state(nava.run("Read.").run_id)
    assert (state.status, [s.started for s in state.steps]) == ("interrupted", [True, True, False])


@pytest.mark.parametrize("section", ["budget", "role"])
def test_children_share_their_parents_rate(rig, section):
    limit = {"max_calls_per_minute": 3}
    settings = {"budget": limit} if section == "budget" else {"roles": {"general": limit}}

    class Impatient(Observer):
        def notice(self, message):
            nava.interrupt.request()

    model = script(rig, main=[[delegate(task, "coding") for task in "ab"]], coding=[read("a")])
    with rig.nava(model=model, config=rig.yaml(settings), observer=Impatient()) as nava:
        state = nava.state(nava.run("Read.").run_id)
    assert state.status == "interrupted" and sum(step.started for step in state.steps) <= 3


def test_a_profile_is_laid_over_the_rest_only_when_chosen(rig):
    users_settings(rig, {"profiles": {"careful": rules(deny=[{"write": "a"}])}})
    assert outcomes(rig.run(write("a", "1"), profile="careful")) == ["denied"]
    assert outcomes(rig.run(write("a", "1"))) == ["done"]
    with pytest.raises(UsageError, match="careful"):
        rig.run(profile="carefull")


@pytest.mark.parametrize(
    "stricter",
    [
        rules(deny=[{"write": "a"}]),
        {"ceiling": {"write": ["src"]}},
        {"roles": {"general": {"write": ["src"]}}},
        {"security_switches": {"enable_code_mutation": False}},
    ],
)
def test_a_resumed_run_gains_new_restrictions_even_over_an_approval(rig, stricter):
    rig.run(write("a", "1"), settings=rules(ask=[{"write": "a"}]))
    with rig.nava() as nava:
        nava.answer(nava.approvals()[0].request.id, approved=True, by="test")
    users_settings(rig, stricter)
    assert outcomes(rig.resume()) == ["denied"]


def test_a_resumed_run_keeps_its_old_restrictions(rig):
    users_settings(rig, rules(ask=[{"write": "a"}], deny=[{"write": "b"}]))
    rig.run(write("a", "1"), write("b", "1"))
    users_settings(rig, {})
    assert outcomes(rig.resume(approver=yes)) == ["done", "denied"]


@pytest.mark.parametrize("where", ["home", "config"])
def test_a_resumed_run_loses_the_permissions_that_were_removed_since(rig, where):
    rig.home.mkdir()
    file = rig.home / "nava.yaml" if where == "home" else rig.base / "chosen.yaml"
    kept, removed = {"host": "kept.test"}, {"host": "removed.test"}
    loose = {
        "policy": {"allow": [kept, removed]},
        "sandbox": {"kind": "none", "readable": ["/srv"], "pass_env": ["MINE"]},
        "flow": {"hosts": {"removed.test": "secret", "low.test": "public"}},
        "mcp_servers": {"far": {"url": "https://far.test"}},
    }
    file.write_text(json.dumps(loose))
    with rig.nava(model=rig.script("One.", "Two."), config=where == "config" and file) as nava:
        first = nava.state(nava.run("Go.").run_id).settings
    assert rig.resume(objective="On.").settings == first
    file.write_text(json.dumps({"policy": {"allow": [kept]}}))
    with rig.nava() as nava:
        forked = nava.state(nava.fork("latest", 0, rig.base / "fork").run.run_id)
        resumed = nava.state(nava.resume(forked.started.forked_from.run, "On.").run_id)
    for now in forked.settings, resumed.settings:
        assert [rule.host for rule in now.policy.allow] == ["kept.test"]
        assert (now.sandbox.kind, now.sandbox.readable, now.sandbox.pass_env) == ("auto", (), ())
        assert (now.flow.hosts, now.mcp_servers) == ({"low.test": "public"}, {})
