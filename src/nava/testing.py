"""Saved runs as tests, for pytest or any other runner.

@pytest.mark.parametrize("name", saved_evals())
def test_the_agent_would_do_the_same(name):
    assert_eval(name)
"""

from typing import Any

from nava.app import Nava
from nava.app.wiring import StrPath


def saved_evals(workspace: StrPath = ".") -> list[str]:
    """Finding none is an error, so that a wrong folder does not pass for success."""
    if not (names := Nava(workspace).evals()):
        raise FileNotFoundError(f"There are no evals in {workspace}/nava-evals.")
    return names


def assert_eval(name: str, workspace: StrPath = ".", **options: Any) -> None:
    """`options` are those of `Nava`, such as `config` and `tools`."""
    __tracebackhide__ = True
    with Nava(workspace, **options) as nava:
        found = nava.check_eval(name).divergences
    if found:
        lines = (f"step {step}\n  recorded: {then}\n  now:      {now}" for step, then, now in found)
        raise AssertionError("\n".join([f"The eval {name} would go another way:", *lines]))
