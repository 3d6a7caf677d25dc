import os
import shutil
import threading
from importlib.util import find_spec

import pytest

from nava.domain.events import CallStarted
from nava.domain.ports import Answer
from tests.rig import call, needs, outcomes, outputs, read, sandboxed, write

pytestmark = needs(find_spec("ast_grep_py"), "the code extra")

PROJECT = {
    "shop/store.py": '''\
import os.path as p, json
from shop.tax import (
    rate,
)

LIMIT = 3


class Store:
    @cached
    def save(self, item: str,
             force=False) -> None:
        """Calls save() in words only."""
        local = rate(item)
        json.dump(local)


def save():
    return Store().save("a")
''',
    "shop/cli.py": "from shop.store import save\n\nhandlers = [save]\nsave()  # save()\n",
    "web/app.tsx": """\
import { save } from "./io";
const fs = require("fs");
export interface Props { id: number }
export const Page = (props: Props) => <Row onClick={() => save(props.id)} />;
class Form { submit = () => { const n = 1; this.db?.save(n); }; }
""",
    "web/io.js": "export function save(id) {\n  return new Writer(id);\n}\n",
    "srv/db.go": """\
package srv

import "fmt"

type DB struct{}

func (d *DB) save(id int) { fmt.Println(id) }

func Run(d *DB) {
	d.save(1)
}
""",
    "src/lib.rs": """\
use crate::io::{save, Sink};

impl<T> Sink for Log<T> {
    fn flush(&self) {
        io::save::<u8>(1);
        assert!(save(2));
    }
}
""",
}
KEY = "sk-ant-api03-" + "Zq8vLm3Rt7Xw" * 7


def search(pattern, language="python", **more):
    return call("code_search", pattern=pattern, language=language, **more)


def replace(pattern, replacement, language="python", **more):
    return call("code_replace", pattern=pattern, replacement=replacement, language=language, **more)


def edits(*each):
    return call(
        "code_edit", edits=[dict(zip(("path", "old", "new"), e, strict=True)) for e in each]
    )


def test_an_outline_has_imports_definitions_and_calls_in_each_language(rig):
    rig.put(PROJECT | {"bad.py": "def f():\n    pass\ndef (:\n"})
    paths = ["shop/store.py", "web/app.tsx", "srv/db.go", "src/lib.rs", "bad.py", "."]
    state = rig.run([call("code_outline", path=path) for path in paths])
    python, tsx, go, rust, bad, folder = (each.split("\n") for each in outputs(state))
    assert python[1:] == [
        "import os.path as p, json",
        "from shop.tax import ( rate, )",
        "6-6 LIMIT = 3",
        "9-15 class Store",
        "  10-15 def save(self, item: str, force=False) -> None  -> rate, dump",
        "18-19 def save()  -> Store, save",
    ]
    assert tsx[1:3] == ['import { save } from "./io";', 'require("fs")']
    assert [line.split("  -> ")[1] for line in tsx if "  -> " in line] == [
        "require",
        "Row, save",
        "save",
    ]
    assert go[-2:] == ["7-7 func (d *DB) save(id int)  -> Println", "9-11 func Run(d *DB)  -> save"]
    assert rust[-2:] == ["3-8 impl<T> Sink for Log<T>", "  4-7 fn flush(&self)  -> save, assert"]
    assert "Line 3 could not be parsed" in bad[-1]
    for line in ("os.path, json, shop.tax", "./io, fs", "fmt", "crate::io"):
        assert f"  imports {line}" in folder
    assert "  defines DB, DB.save, Run" in folder


def test_a_symbol_comes_with_its_callers_and_says_that_it_went_by_name(rig):
    rig.put(PROJECT | {"node_modules/x.js": "save()", "big.py": "save()\n" * 200_000})
    names = ["Store.save", "shop.store.save", "DB::save", "nothing"]
    method, function, go, nothing = outputs(rig.run([call("code_symbol", symbol=n) for n in names]))
    assert method.startswith("Store.save at shop/store.py:10-15\n10\t    @cached\n")
    assert "It calls rate, dump." in method and "Others of that name: save at shop/" in method
    assert function.startswith("save at shop/store.py:18-19") and go.startswith("DB.save at srv/")
    callers = method.split("Callers (7):\n")[1].split("\n\n")[0].split("\n")
    assert [line.split(": ")[0] for line in callers] == [
        "shop/cli.py:4",
        "shop/store.py:19 in save",
        "src/lib.rs:5 in Log.flush",
        "src/lib.rs:6 in Log.flush",
        "srv/db.go:10 in Run",
        "web/app.tsx:4 in Page",
        "web/app.tsx:5 in Form.submit",
    ]
    assert "Imports (3):" in method and "Other uses (1):\nshop/cli.py:3 in handlers" in method
    assert "By name only" in method and "over 1 MB, binary or unreadable: big.py" in method
    assert nothing.startswith("No definition of nothing was found.\n\nCallers (0):")


def test_a_search_goes_by_structure_and_says_why_it_cannot(rig):
    rig.put(PROJECT | {"a.py": "x = 'é😀 log(1)'\nlog(\n  1,\n)\n", "many/a.py": "f()\n" * 300})
    state = rig.run(
        [
            search("log($A)"),
            search("fmt.Println($A)", "go"),
            search("save($$$)", "typescript"),
            search("save($A)", "rust", path="shop"),
            search("a; b"),
            search("log("),
            search("f()"),
            search("f()", path="gone"),
            search("f()", path="../user"),
            search("f()", "cobol"),
        ]
    )
    said = outputs(state)
    assert said[0] == "a.py:2-4:log("
    assert said[1].startswith("srv/db.go:7:") and said[2].startswith("web/app.tsx:4:")
    assert "no rust file at shop" in said[3]
    assert said[4].endswith("one expression or statement. Multiple AST nodes are detected.")
    assert "does not parse as python" in said[5] and said[6].endswith("Narrow the search.]")
    assert outcomes(state)[7:] == ["failed", "denied", "denied"]


REWRITES = {
    "nested.py": ("old(old(1), k='é😀')\n", "old($$$A)", "new($$$A)", "new(new(1), k='é😀')\n"),
    "lines.py": (
        "if a:\n    old(\n        1,\n        2,\n    )\n",
        "old($$$A)",
        "new($$$A)",
        "if a:\n    new(\n        1,\n        2,\n    )\n",
    ),
    "empty.py": ("old()\n", "old($$$A)", "new($$$A)", "new()\n"),
    "saved.py": (
        b"\xef\xbb\xbf# caf\xe9\r\nx = 1\nold('\xe8',\r\n  '\xe9')",
        "old($A, $B)",
        "new($B,\n    $A)",
        b"\xef\xbb\xbf# caf\xe9\r\nx = 1\nnew('\xe9',\r\n    '\xe8')",
    ),
    "block.py": (
        'def f():\n    if on:\n        a("""x\n        y""")\n\n        b()\n',
        "if on:\n    $$$BODY",
        "with lock:\n    if on:\n        $$$BODY",
        'def f():\n    with lock:\n        if on:\n            a("""x\n        y""")\n\n'
        "            b()\n",
    ),
    "end.js": (
        "var a = 1;\n[a].map(f);\n",
        "var $A = $B",
        "let $A = $B",
        "let a = 1;\n[a].map(f);\n",
    ),
    "t.ts": ("f(<T>x);\n", "f($A)", "g(`${$A}`)", "g(`${<T>x}`);\n"),
    "a.go": (
        "package a\n\nfunc f() {\n\tfmt.Println(1, 2)\n}\n",
        "fmt.Println($$$A)",
        "log.Print($$$A)",
        "package a\n\nfunc f() {\n\tlog.Print(1, 2)\n}\n",
    ),
    "a.rs": ("fn f() { a.unwrap().b.unwrap(); }", "$A.unwrap()", "$A?", "fn f() { a?.b?; }"),
}
LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "go": "go", "rs": "rust"}


def test_a_replacement_changes_no_other_byte_and_is_undone(rig):
    rig.put({name: case[0] for name, case in REWRITES.items()})
    before = rig.tree()
    state = rig.run(
        [
            replace(pattern, new, LANGUAGES[name.split(".")[1]], path=name)
            for name, (_, pattern, new, _) in REWRITES.items()
        ]
    )
    assert outputs(state)[0].startswith("Replaced 2 places in 1 file.\n--- nested.py\n")
    for name, (*_, wanted) in REWRITES.items():
        wanted = wanted if isinstance(wanted, bytes) else wanted.encode()
        assert (rig.workspace / name).read_bytes() == wanted
    rig.undo()
    assert rig.tree() == before


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.py", "def f():\n    return {}\n"),
        ("a.js", "x = {};\n"),
        ("a.go", "package a\n\nvar x = {}\n"),
        ("a.rs", "fn f() -> u8 {{ {} }}\n"),
    ],
)
def test_a_replacement_gets_the_brackets_that_keep_its_meaning_and_no_others(rig, name, form):
    cases = {
        "double(a + b)": "(a + b) * 2",
        "double(a * b)": "a * b * 2",
        "double(g(a + b)[0])": "g(a + b)[0] * 2",
        "1 / double(a)": "1 / (a * 2)",
        "1 + double(a)": "1 + a * 2",
        "double(a - b).c": "((a - b) * 2).c",
        "double(double(a) + 1)": "(a * 2 + 1) * 2",
    }
    rig.put({name: form.format(f"h({', '.join(cases)})")})
    rig.run(replace("double($A)", "$A * 2", LANGUAGES[name.split(".")[1]]))
    assert rig.text(name) == form.format(f"h({', '.join(cases.values())})")


def test_a_match_that_holds_more_than_the_pattern_is_left_and_named(rig):
    kept = "if a:\n    b\nelse:\n    c\nasync def f(): pass\nold(1,  # Why.\n    2)\n"
    rig.put({"a.py": kept + "old(3, 4)\n"})
    state = rig.run(
        [
            replace("if $C: $$$B", "while $C: $$$B"),
            replace("def $F(): $$$B", "def $F(x): $$$B"),
            replace("old($A, $B)", "new($B, $A)"),
        ]
    )
    assert rig.text("a.py") == kept + "new(4, 3)\n"
    for said, place in zip(outputs(state), ("1 (: else", "5 (async", "6 (# Why"), strict=True):
        assert f"a.py:{place}" in said


def test_a_replacement_is_made_in_all_files_or_none(rig):
    rig.put({f"{top}/a.py": "old(1)\n" for top in "xyz"})
    rig.put({"x/denied/a.py": "old(1)\n", "y/asked/a.py": "old(1)\n"})
    os.link(rig.workspace / "z/a.py", rig.base / "outside.py")
    before = rig.tree()
    state = rig.run(
        [
            *(replace("old($A)", "new($A)", path=top) for top in "xyz"),
            replace("old($A)", "new($A", path="x/a.py"),
            replace("old($A)", "new($B)", path="x/a.py"),
        ],
        settings={"policy": {"deny": [{"write": "denied/"}], "ask": [{"write": "asked/"}]}},
    )
    assert set(outcomes(state)) == {"failed"} and rig.tree() == before
    reasons = ("deny {write: denied/}", "needs approval", "needs approval", "no longer parse", "$B")
    for said, reason in zip(outputs(state), reasons, strict=True):
        assert reason in said


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_write_that_fails_takes_the_others_back(rig):
    rig.put({"a.py": "old(1)\n", "b.py": "old(2)\n"})
    (rig.workspace / "b.py").chmod(0o444)
    before = rig.tree()
    state = rig.run(replace("old($A)", "newer($A)"))
    assert outputs(state)[0].startswith("Nothing was changed. b.py cannot be written")
    assert rig.tree() == before


def test_the_kill_switch_ends_a_long_replacement_with_nothing_changed(rig):
    rig.put({f"{n}.py": "old(1)\n" + "x = [1, 2]\n" * 5000 for n in range(300)})
    before = rig.tree()

    def kill():
        with rig.nava() as other:
            other.kill("test")

    with rig.nava(model=rig.script(replace("old($A)", "new($A)"))) as nava:
        nava.subscribe(lambda _: timer.start(), CallStarted)
        timer = threading.Timer(0.2, kill)
        result = nava.run("Replace.")
        timer.join()
    assert result.status == "stopped" and rig.tree() == before


def test_masks_links_and_closed_files_hold_for_every_tool(rig):
    rig.put({"a.py": f"K = old('{KEY}')\n", "shut/b.py": "old('private')\n"})
    (rig.base / "out.py").write_text("old('outside')\n")
    (rig.workspace / "link.py").symlink_to(rig.base / "out.py")
    state = rig.run(
        [
            search(f"old('{KEY}')"),
            search("old($A)"),
            call("code_symbol", symbol="old"),
            call("code_outline"),
            replace("old($A)", "new($A)"),
            edits(("a.py", "K =", "KEY =")),
            edits(("a.py", KEY[20:30], "guess")),
        ],
        settings={"policy": {"deny": [{"read": "shut/**"}]}},
    )
    said = "\n".join(outputs(state))
    assert "NAVA_MASKED" in said and outcomes(state)[-2:] == ["done", "failed"]
    assert not any(each in said for each in (KEY[14:40], "private", "shut", "outside"))
    assert rig.text("a.py") == f"KEY = new('{KEY}')\n"
    assert rig.text("shut/b.py") + rig.text("link.py") == "old('private')\nold('outside')\n"


def test_edits_across_files_are_all_made_or_none_is(rig):
    rig.put({"a": "\ufeffone\r\ntwo\r\n", "b": b"caf\xe9 x x", "file": ""})
    before, trees = rig.tree(), []
    good = [("a", "one\n", "1\n1.5\n"), ("./a", "1.5\ntwo", "2"), ("new/c", "", "c\n")]
    state = rig.run(
        [
            edits(*good, ("b", "x", "y")),
            edits(*good, ("b", "", "y")),
            edits(*good, ("gone", "x", "y")),
            edits(*good, ("file/below", "", "y")),
            edits(*good, ("../out", "", "y")),
            edits(*[("a", "one", "1")] * 201),
        ],
        lambda: trees.append(rig.tree()),
        edits(*good, ("b", "x x", "y")),
    )
    assert outcomes(state) == [*["failed"] * 4, "denied", "denied", "done"] and trees == [before]
    assert outputs(state)[0].startswith("Edit 4 failed, so none was made. `old` matches 2 times")
    assert (rig.text("a"), rig.text("new/c")) == ("\ufeff1\r\n2\r\n", "c\n")
    assert (rig.workspace / "b").read_bytes() == b"caf\xe9 y"
    rig.undo()
    assert rig.tree() == before


def test_an_edit_is_no_read_of_what_someone_else_changed_and_a_question_shows_it(rig):
    rig.put({"a": "one\n", "b": "one\n"})
    previews = []
    state = rig.run(
        [read("a"), read("b")],
        lambda: rig.put({"a": "one\nthe user's\n"}),
        edits(("a", "one", "1"), ("b", "one", "2")),
        [write("a", "all"), write("b", "all")],
        settings={"policy": {"ask": [{"tool": "code_edit"}]}},
        approver=lambda asked: previews.append(asked.request.preview) or Answer(True, "test"),
    )
    assert outcomes(state)[2:] == ["done", "failed", "done"]
    assert rig.text("a") == "1\nthe user's\n"
    assert "+[b as it would be]\n+2" in previews[0]


@sandboxed
@needs(find_spec("ruff"), "ruff")
def test_the_linter_fixes_by_the_projects_own_settings_and_paths_stay_paths(rig):
    odd = ["--unsafe-fixes.py", "@a; touch b.py"]
    code = "import sys\nimport os\n\nprint(nothing)\n"
    rig.put({"ruff.toml": 'lint.select = ["I", "F821"]', **dict.fromkeys([*odd, "c.py"], code)})
    before = rig.tree()
    state = rig.run(call("code_fix", linter="ruff", paths=odd))
    assert [change.path for change in state.steps[0].changes] == odd
    assert rig.text(odd[0]).startswith("import os\nimport sys\n")
    assert "F821" in outputs(state)[0] and state.steps[0].decided.facts.sandbox
    rig.undo()
    assert rig.tree() == before


@sandboxed
@pytest.mark.skipif(bool(shutil.which("golangci-lint")), reason="it is installed")
def test_a_linter_that_is_missing_is_said_to_be(rig):
    assert "golangci-lint: command not found" in rig.output(
        call("code_fix", linter="golangci-lint")
    )


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        ({"security_switches": {"enable_code_mutation": False}}, 1),
        ({"suites": {"code": {"assigned_roles": ["coding"]}}}, 0),
    ],
)
def test_switches_and_suites_close_it(rig, settings, allowed):
    rig.put({"a.py": "f(1)\n"})
    steps = [
        search("f($A)"),
        replace("f($A)", "g($A)"),
        edits(("a.py", "1", "2")),
        call("code_fix", linter="ruff"),
    ]
    state = rig.run(steps, settings=settings)
    assert outcomes(state) == ["done"] * allowed + ["denied"] * (4 - allowed)
