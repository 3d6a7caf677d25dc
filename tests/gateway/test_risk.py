"""Tiers, their reasons, and that critical calls never run. HOME is the rig's scratch folder."""

import json

import pytest

from nava.domain.reports import tier
from tests.rig import outcomes, outputs, read, sandboxed, shell, tree, write, yes


def explained(rig, step, **options):
    with rig.nava(**options) as nava:
        return nava.explain(step["tool"], json.dumps(step["arguments"]))


@sandboxed
@pytest.mark.parametrize(
    ("step", "decision", "level"),
    [
        (read("a"), "allow", "low"),
        (write("a", "1"), "allow", "low"),
        (shell("rm -rf build ./* && git reset --hard"), "allow", "medium"),
        (shell("git push origin main", network=["git.example.test"]), "ask", "high"),
        (shell("git push", network=["git.example.test"], paths=["~/a", "~/b"]), "ask", "high"),
        (shell("rm -rf ~"), "deny", "critical"),
        (shell('cd /tmp && rm -fr "$HOME"/*', paths=["~"]), "deny", "critical"),
        (shell("ls", paths=["~/.ssh"]), "deny", "critical"),
    ],
)
def test_the_tiers(rig, step, decision, level):
    verdict, risk = explained(rig, step)
    assert (verdict.decision, tier(risk.score)) == (decision, level)
    assert risk.score == verdict.risk and all(factor.reason for factor in risk.factors)


def test_a_critical_call_never_runs_whatever_is_allowed_or_approved(rig):
    (rig.user_home / "letter").write_text("kept")
    before = tree(rig.user_home)
    (rig.workspace / "link").symlink_to(rig.home / "keys")
    steps = [
        read(str(rig.home / "ledger.db")),
        write("link/new", "1"),
        write(str(rig.home / "nava.yaml"), "{}"),
        shell("touch made", paths=[str(rig.home)]),
        shell(f"rm -rf {rig.user_home}", paths=[str(rig.user_home)]),
    ]
    allow = [{"tool": "*"}, {"shell": "rm *"}, {"shell": "touch *"}, {"write": "/**"}]
    state = rig.run(*steps, settings={"policy": {"allow": allow}}, approver=yes)
    assert outcomes(state) == ["denied"] * 5
    assert all("critical" in output for output in outputs(state))
    assert tree(rig.user_home) == before and not rig.exists("made")


def test_with_no_sandbox_a_command_that_names_the_ledger_is_critical(rig, no_sandbox):
    state = rig.run(shell(f"ls {rig.home}"), shell("ls $NAVA_HOME"), shell("ls"), approver=yes)
    assert [step.decision for step in state.steps] == ["deny", "deny", "ask"]


@sandboxed
def test_approving_a_folder_above_the_ledger_does_not_open_it(rig):
    command = f"ls {rig.home}/keys; touch {rig.home}/planted; touch {rig.base}/made; true"
    output = rig.output(shell(command, paths=[str(rig.base)]), approver=yes)
    assert (rig.base / "made").exists() and not (rig.home / "planted").exists()
    assert not any(key.name in output.split() for key in (rig.home / "keys").iterdir())
