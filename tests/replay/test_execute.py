from tests.rig import call, edit, read, sandboxed, shell, with_git, write, yes


@sandboxed
@with_git
def test_a_repeatable_run_gives_the_same_files_and_the_workspace_is_not_touched(rig):
    rig.repository({"a": "1\n"})
    rig.run(
        read("a"),
        edit(str(rig.workspace / "a"), "1", "2"),
        write("../refused", ""),
        lambda: rig.put({"mine": "3\n"}),
        shell(f"cat a mine > {rig.workspace}/both; pwd > where; git commit -qam second"),
        shell("echo ready; sleep 60", background=True),
        call("shell_job", job=5, action="stop"),
    )
    rig.sh("rm a both")
    before, events = rig.tree(), rig.events()
    result = rig.json("replay", "--execute")
    assert (result["identical"], result["files"]) == (True, [])
    assert not any("is now" in note for note in result["notes"])
    assert (rig.tree(), rig.events()) == (before, events)


@sandboxed
def test_it_names_each_file_that_differs_and_the_step_where_it_parted(rig):
    rig.run(write("a", "1"), shell("head -c 16 /dev/urandom > b"), shell("cp b c; cp a d"))
    result = rig.json("replay", "--execute", code=1)
    assert [(found["step"], found["path"]) for found in result["files"]] == [(2, "b"), (3, "c")]
    assert result["divergence"]["step"] == 2
    assert "b differs from step 2 on" in rig.cli("replay", "--execute", code=1).stdout


@sandboxed
def test_what_cannot_be_undone_is_not_done_again(rig):
    outside = rig.base / "outside"
    outside.mkdir()
    command = f"echo 1 | tee -a {outside}/log > a"
    rig.run(shell(command, paths=[str(outside)]), shell("cp a b"), approver=yes)
    result = rig.json("replay", "--execute")
    assert "Step 1 was not run again" in result["notes"][0]
    assert (outside / "log").read_text() == "1\n"


def test_with_no_sandbox_no_command_runs(rig, no_sandbox):
    rig.run(shell(f"echo 1 >> {rig.base}/log"), approver=yes)
    assert "only in a sandbox" in rig.cli("replay", "--execute", code=1).stderr
    assert (rig.base / "log").read_text() == "1\n"


@sandboxed
def test_another_policy_shows_all_that_it_would_have_blocked(rig):
    rig.run(write("db/a", ""), write("b", ""), shell("touch db/c"), write("db/d", ""))
    policy = rig.yaml({"policy": {"deny": [{"write": "db/**"}, {"read": "keys"}]}})
    result = rig.json("replay", "--config", policy, code=1)
    assert [found["step"] for found in result["divergences"]] == [1, 3, 4]
    assert "cannot be judged" in result["notes"][0]
