"""A kill that is cleared before a run has seen it still voids the run's approval."""

import pytest

from nava.domain.ports import Observer
from tests.rig import outcomes, write, yes


@pytest.mark.parametrize("moment", ["approval.answered", "call.started"])
def test_a_call_does_not_run_on_an_approval_from_before_a_kill(rig, moment):
    class Killer(Observer):
        def recorded(self, record):
            if record.event.kind[0] == moment:
                with rig.nava() as elsewhere:
                    elsewhere.kill("test")
                    elsewhere.kill("test", clear=True)

    asks = {"policy": {"ask": [{"tool": "file_write"}]}}
    state = rig.run(write("a", "1"), settings=asks, approver=yes, observer=Killer())
    assert outcomes(state) == ["not_started"] and not rig.exists("a")
    with rig.nava() as nava:
        assert nava.invariants().violations == ()
