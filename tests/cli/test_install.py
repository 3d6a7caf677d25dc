"""What a new installation has, and what it says of the rest."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from nava.adapters.sandbox.landlock.sandbox import unsupported
from nava.domain.extras import EXTRAS, lacking
from tests.rig import outcomes, read, sandboxed, shell, write

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]

# A Python as on macOS, with no extra. The standard library has loaded what depends on its kernel.
ELSEWHERE = """
import ctypes, os, select, shutil, signal, socket, subprocess, sys, sysconfig, uuid
sysconfig.get_config_vars()
sys.platform = "darwin"
sys.modules.update(dict.fromkeys(["inotify_simple", *sys.argv.pop(1).split()]))
for module, names in {
    os: "O_PATH O_TMPFILE O_NOATIME copy_file_range eventfd fdatasync getrandom getxattr listxattr "
        "memfd_create pidfd_open pipe2 posix_fadvise posix_fallocate sched_getaffinity setxattr "
        "splice waitid",
    select: "epoll POLLRDHUP",
    signal: "pidfd_send_signal sigtimedwait",
    socket: "AF_NETLINK SO_PEERCRED SOCK_CLOEXEC",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules.pop("selectors"), sys.modules.pop("subprocess")
sys.modules["_scproxy"] = type(sys)("_scproxy")
vars(sys.modules["_scproxy"]).update(_get_proxy_settings=dict, _get_proxies=dict)

from nava.cli.commands import nava
for name in nava.list_commands(None):
    nava.get_command(nava.make_context("nava", []), name)
import nava.tui.workbench
from nava.cli.main import main
main()
"""


def test_it_starts_runs_and_undoes_with_nothing_of_linux_and_no_extra(rig):
    def nava(*arguments):
        program = [sys.executable, "-c", ELSEWHERE, " ".join(EXTRAS.values()), *arguments, "--json"]
        done = subprocess.run(program, cwd=rig.workspace, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    rig.put({"a": "old"})
    model = rig.script(read("a"), write("a", "new"), shell("true"))
    assert nava("run", "Go", "--model", model, "--on-ask", "deny")["steps"] == 3
    assert rig.text("a") == "new"
    assert nava("undo")["ok"] and rig.text("a") == "old"


@sandboxed
@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_sandboxes_need_nothing_that_condas_python_lacks(rig, monkeypatch, kind):
    if kind == "landlock" and (why := unsupported()):
        pytest.skip(why)
    for name in ("memfd_create", "pidfd_open"):
        monkeypatch.delattr(os, name, raising=False)
    assert outcomes(rig.run(shell("touch a"), settings={"sandbox": {"kind": kind}})) == ["done"]


def test_every_extra_is_known_and_in_all():
    extras = PROJECT["optional-dependencies"]
    assert extras.keys() - {"all", "test", "lint"} == EXTRAS.keys()
    assert extras["all"] == [f"nava-os[{','.join(sorted(EXTRAS))}]"]


def advice(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, EXTRAS[extra].split()[-1], None)
    return shlex.split(lacking(extra).partition("To add it: ")[2])


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_names_its_libraries_and_never_an_index_entry_for_nava(monkeypatch, extra):
    listed = len(libraries := PROJECT["optional-dependencies"][extra])
    assert [*map(Requirement, advice(monkeypatch, extra)[-listed:])] == sorted(
        map(Requirement, libraries), key=str
    )


def test_the_command_is_that_of_the_installer(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pip", None)
    assert advice(monkeypatch, "code")[:-1] == ["uv", "pip", "install", "--python", sys.executable]
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    (tmp_path / "pipx_metadata.json").touch()
    assert advice(monkeypatch, "code")[:-1] == ["pipx", "inject", "--force", tmp_path.name]
