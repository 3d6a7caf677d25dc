"""Only the text of the profile: these tests never run sandbox-exec."""

import re
from contextlib import closing

import pytest

from nava.adapters.sandbox.seatbelt import Seatbelt
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Confinement
from nava.domain.settings import SandboxSettings


@pytest.fixture
def seatbelt(rig):
    rig.home.mkdir()
    with closing(Seatbelt(rig.workspace, [str(rig.home)], SandboxSettings(), Interrupt())) as made:
        yield made


def rules_for(path, argv):
    """The actions of the rules that match a path, in order."""
    parameters = dict(each.removeprefix("-D").split("=", 1) for each in argv[3:-1])
    return [
        action
        for action, match, name in re.findall(
            r'^\((.*) \((\w+) \(param "(\w+)"\)\)\)$', argv[2], re.M
        )
        if str(path) == parameters[name]
        or (match == "subpath" and path.is_relative_to(parameters[name]))
    ]


def test_the_last_rule_for_each_path_is_the_right_one(rig, seatbelt):
    rig.put({"a/secret": "", "kept/file": "", "kept/open": "", ".env": "", "file": ""})
    confinement = Confinement(["a/secret"], ["kept"], ["kept/open"], {".env": b""})
    argv = seatbelt.arguments(confinement, None)
    assert argv[2].startswith("(version 1)\n(deny default)\n") and "network" not in argv[2]
    for name, action in {
        "file": "allow file-write*",
        "kept/file": "deny file-write*",
        "kept/open": "allow file-write*",
        "a": "deny file-write-unlink",
        "a/secret": "deny file-read* file-write*",
        ".env": "deny file-read* file-write*",
        rig.home / "keys": "deny file-read* file-write*",
    }.items():
        assert rules_for(rig.workspace / name, argv)[-1] == action
    assert rules_for(rig.user_home / "diary", argv) == []
    assert seatbelt.lacks(confinement) == ("stand_in",)
    assert seatbelt.lacks(confinement._replace(stand_ins={})) == ()


def test_a_read_only_workspace_and_a_proxy(rig, seatbelt):
    argv = seatbelt.arguments(Confinement(read_only=["."]), 4321)
    assert rules_for(rig.workspace / "a", argv) == ["allow file-read* file-map-executable"]
    assert re.findall(".*network.*", argv[2]) == [
        '(allow network-outbound (remote tcp "localhost:4321"))'
    ]


def test_a_name_cannot_become_a_rule(rig, seatbelt):
    name = '"))\n(allow default) ;\\'
    rig.put({name: ""})
    argv = seatbelt.arguments(Confinement(hidden=[name]), None)
    assert "allow default" not in argv[2]
    assert argv[2].count("(") == argv[2].count(")")
    assert rules_for(rig.workspace / name, argv)[-1] == "deny file-read* file-write*"
