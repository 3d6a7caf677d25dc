import pytest

from tests.rig import outcomes, sandboxed, shell, with_git, write, yes

pytestmark = [sandboxed, with_git]


@pytest.mark.parametrize(
    "command",
    [
        "echo 'echo hi' > .git/hooks/pre-commit",
        "git config core.fsmonitor ./x",
        "git config alias.st '!x'",
        "git config remote.origin.url https://example.test/x",
        "printf '[user] [core] pager = x\\n' >> .git/config",
        "echo ../elsewhere > .git/commondir",
        "rm .git/hooks/pre-push",
        "rm -r .git/hooks && ln -s ../scripts .git/hooks",
        "git -C sub config core.pager x",
        "echo 'gitdir: /tmp/x' > scripts/.git",
    ],
)
def test_a_change_that_git_would_obey_later_is_set_aside(rig, command):
    rig.repository({"scripts/a": "1"})
    rig.sh("git init -q sub; echo mine > .git/hooks/pre-push")
    before = rig.tree()
    state = rig.run(shell(f"{command}; touch work"))
    assert {path: held for path, held in rig.tree().items() if path != "work"} == before
    assert "`paths`" in state.steps[0].receipt.output
    assert state.steps[0].receipt.taken_back
    assert [change.path for change in state.steps[0].changes] == ["work"]


def test_a_folder_that_becomes_a_repository_does_not_bring_its_settings(rig):
    rig.run(
        write("b/config", "[core]\nfsmonitor = ./x\n"),
        shell("mkdir b/objects b/refs; echo 'ref: refs/heads/main' > b/HEAD"),
    )
    assert rig.exists("b/HEAD") and not rig.exists("b/config")


def test_ordinary_git_work_is_left_alone(rig):
    rig.repository({"a": "1"})
    rig.sh("git init -q nested; git -C nested config core.pager less")
    state = rig.run(
        shell("git init -q new && git clone -q . copy && git worktree add -q tree"),
        shell("git config user.name Other && git checkout -qb config --track main"),
        shell("mv nested moved && rm -rf new"),
    )
    assert outcomes(state) == ["done"] * 3
    assert [step.receipt.taken_back for step in state.steps] == [()] * 3
    assert rig.sh("git -C moved config core.pager") == "less\n"


def test_a_person_can_allow_the_change(rig):
    rig.repository({"a": "1"})
    state = rig.run(
        shell("git config core.pager less; touch .git/hooks/unasked", paths=[".git/config"]),
        write(".git/hooks/pre-commit", "true"),
        approver=yes,
    )
    assert [step.decision for step in state.steps] == ["ask", "ask"]
    assert rig.sh("git config core.pager") == "less\n"
    assert rig.exists(".git/hooks/pre-commit") and not rig.exists(".git/hooks/unasked")


@sandboxed
@with_git
def test_a_repository_that_is_put_aside_and_back_keeps_its_own_settings(rig):
    rig.repository({"a": "1"})
    rig.sh("git config core.hooksPath .husky; echo true > .git/hooks/pre-commit")
    before = rig.tree()
    rig.run(shell("mv .git aside"), shell("mv aside .git"), shell("git config core.bare true"))
    assert rig.tree() == before
