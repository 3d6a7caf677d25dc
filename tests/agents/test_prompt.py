def test_agents_md_is_read_from_the_top_of_the_repository_down(rig):
    rig.put({".git/HEAD": "", "AGENTS.md": "General.", "app/AGENTS.md": "Specific."})
    (rig.base / "AGENTS.md").write_text("Unrelated.")
    rig.workspace /= "app"
    prompt = rig.run().started.system_prompt
    assert prompt.index("General.") < prompt.index("Specific.")
    assert "Unrelated." not in prompt


def test_agents_md_cannot_point_at_a_file_outside(rig):
    (rig.base / "diary").write_text("Private.")
    (rig.workspace / "AGENTS.md").symlink_to(rig.base / "diary")
    assert "Private." not in rig.run().started.system_prompt


def test_a_huge_agents_md_is_cut_and_says_so(rig):
    rig.put({"AGENTS.md": "rule\n" * 100_000})
    prompt = rig.run().started.system_prompt
    assert len(prompt) < 40_000
    assert "Cut at" in prompt
