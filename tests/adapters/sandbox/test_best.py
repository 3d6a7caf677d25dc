import subprocess
import sys
from contextlib import closing

import pytest

from nava.adapters.sandbox.best import BestSandbox, survey
from nava.domain.errors import UsageError
from nava.domain.interrupt import Interrupt
from nava.domain.settings import SandboxSettings
from tests.adapters.sandbox.bench import Bench, of_kind, with_landlock
from tests.rig import sandboxed


@pytest.fixture
def refused(rig, monkeypatch):
    (program := rig.base / "bwrap").write_text("#!/bin/sh\necho 'bwrap: refused'; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(rig.base), prepend=":")


def chosen(rig, kind):
    settings = SandboxSettings(kind=kind)
    with closing(BestSandbox(rig.workspace, [], settings, Interrupt(), rig.notices.append)) as best:
        return best.name


@sandboxed
@with_landlock
def test_each_kind_is_honoured(rig):
    names = [chosen(rig, kind) for kind in ("auto", "bubblewrap", "landlock", "none")]
    assert (names, rig.notices) == (["bubblewrap", "bubblewrap", "landlock", None], [])


@with_landlock
def test_landlock_takes_over_when_bubblewrap_is_refused_or_missing(rig, refused, monkeypatch):
    assert chosen(rig, "auto") == "landlock"
    monkeypatch.setenv("PATH", str(rig.user_home))
    assert chosen(rig, "auto") == "landlock"
    assert rig.notices == ["bubblewrap does not work here: bwrap: refused"]


@with_landlock
def test_a_named_kind_that_does_not_work_is_an_error_and_the_survey_says_why(rig, refused):
    with pytest.raises(UsageError, match=r"sandbox\.kind is bubblewrap.*bwrap: refused"):
        chosen(rig, "bubblewrap")
    with pytest.raises(UsageError, match="needs macOS"):
        chosen(rig, "seatbelt")
    found = dict(survey(rig.workspace, [], SandboxSettings()))
    expected = {"bubblewrap": "bwrap: refused", "landlock": "", "seatbelt": "it needs macOS"}
    assert expected.items() <= found.items()
    assert not list(rig.base.glob("nava-*"))


@sandboxed
@with_landlock
@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_a_toolchain_is_readable_unless_a_folder_above_it_is_hidden(rig, kind, monkeypatch):
    (tools := rig.user_home / "tools/bin").mkdir(parents=True)
    (tools / "tool").write_text("shown")
    monkeypatch.setenv("PATH", str(tools), prepend=":")
    with closing(Bench(rig, of_kind(kind))) as box:
        assert box.output(f"cat {tools}/tool") == "shown"
        assert box.run(f"cat {tools}/tool", hidden=[str(tools.parent)]).code


def test_nothing_of_linux_or_of_the_proxy_is_imported_until_it_is_needed():
    modules = ", ".join(f"nava.adapters.sandbox.{m}" for m in ("best", "bubblewrap", "seatbelt"))
    program = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "landlock" not in loaded and "h11" not in loaded
