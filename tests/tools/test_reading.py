import os

import pytest

from tests.rig import call, outputs, read


def test_a_long_file_is_read_in_pages(rig):
    rig.put({"a": "".join(f"line {n}\n" for n in range(1, 3001))})
    first, part, past = outputs(
        rig.run(read("a"), read("a", offset=2999, limit=5), read("a", offset=4000))
    )
    assert first.endswith("2000\tline 2000\n[Lines 1-2000 of 3000. Read on with offset=2001.]")
    assert part == "2999\tline 2999\n3000\tline 3000"
    assert "only 3000 lines" in past


def test_one_very_long_line_is_read_in_pages(rig):
    rig.put({"a": "x" * 40_000 + "END"})
    first, rest = outputs(rig.run(read("a"), read("a", column=29_801)))
    assert "column=29801" in first
    assert first.count("x") + rest.count("x") == 40_000
    assert rest.endswith("END")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("src/mian.py", "Similar names there: main.py"),
        ("src", "is a folder"),
        ("image", "binary"),
        ("pipe", "not a regular file"),
        ("empty", "is empty"),
        ("loop", "links"),
        ("output:9", "no output of step 9"),
    ],
)
def test_what_cannot_be_read_is_explained(rig, path, message):
    rig.put({"src/main.py": "", "image": b"\x89PNG\0", "empty": ""})
    os.mkfifo(rig.workspace / "pipe")
    (rig.workspace / "loop").symlink_to("loop")
    assert message in rig.output(read(path))


@pytest.fixture
def project(rig):
    rig.put(
        {
            ".gitignore": "\ufeffbuild/\r\n*.log\r\n!keep.log\r\n[\r\n",
            "a.py": "import os\r\nneedle = 1\r\n",
            "keep.log": "",
            "x.log": "needle",
            "build/out.py": "needle",
            "src/.gitignore": "made.py",
            "src/made.py": "needle",
            "src/b.py": "\n\nNeedle needle\n",
            "src/deep/c.ts": "needle",
            "blob": b"\0needle",
            ".git/config": "needle",
            "env/pyvenv.cfg": "needle",
        }
    )
    (rig.base / "outside").write_text("needle")
    (rig.workspace / "link").symlink_to(rig.base / "outside")
    return rig


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", ".gitignore a.py blob keep.log link src/.gitignore src/b.py src/deep/c.ts"),
        ("*.py", "a.py src/b.py"),
        ("**/*.{py,ts}", "a.py src/b.py src/deep/c.ts"),
        ("src/*.py", "src/b.py"),
        ("src/deep", "src/deep/c.ts"),
        ("c.ts", "src/deep/c.ts"),
        ("build", "build/out.py"),
    ],
)
def test_listing(project, pattern, expected):
    assert project.output(call("file_list", pattern=pattern)).split() == expected.split()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            {"pattern": "needle"},
            "a.py:2:needle = 1\nsrc/b.py:3:Needle needle\nsrc/deep/c.ts:1:needle",
        ),
        ({"pattern": "= 1$"}, "a.py:2:needle = 1"),
        ({"pattern": "(?i)^NEEDLE", "path": "src", "glob": "*.py"}, "src/b.py:3:Needle needle"),
        ({"pattern": "needle", "path": "x.log"}, "x.log:1:needle"),
        ({"pattern": "absent"}, "No matches."),
    ],
)
def test_searching(project, arguments, expected):
    assert project.output(call("file_search", **arguments)) == expected


def test_a_bad_pattern_and_a_folder_outside_are_explained(project):
    assert "not a valid regular" in project.output(call("file_search", pattern="("))
    assert "outside the workspace" in project.output(call("file_list", pattern="../*"))


def test_many_results_are_capped(rig):
    rig.put({f"d/{n}": "hit" for n in range(600)} | {"top": ""})
    listed, found = outputs(rig.run(call("file_list"), call("file_search", pattern="hit")))
    assert "\ntop\n[500 of 601 files" in listed
    assert found.count("\n") == 200


def test_a_search_goes_line_by_line(rig):
    rig.put({"a.py": "import os\n\n\ndef f(): \n", "b.md": "def \n", "app/[id]/page": ""})
    assert rig.output(call("file_search", pattern=r"\s+$", glob="!*.md")) == "a.py:4:def f(): "
    assert rig.output(call("file_search", pattern=r"^\s*def ", path="a.py")) == "a.py:4:def f(): "
    assert rig.output(call("file_list", pattern="app/[id]")) == "app/[id]/page"


def test_a_rule_can_name_alternatives_and_its_files_are_not_suggested(rig):
    rig.put({"server.pem": "made-up"})
    rules = {"policy": {"deny": [{"read": "*.{pem,key}"}]}}
    refused, missing = outputs(rig.run(read("server.pem"), read("server.pen"), settings=rules))
    assert refused.startswith("Refused") and "server.pem" not in missing
