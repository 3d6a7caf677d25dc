"""Invariant 19: outside content stays inside its tags."""

import re

from nava.domain import events as e
from nava.replay.invariants.trail import RAN, Checks, Trail

_TAG = re.compile(r"<\s*+/?\s*+untrusted_content", re.IGNORECASE)


def _finished(trail: Trail, event: e.CallFinished) -> None:
    effects, text = trail.run.calls[event.step].effects, event.output
    if event.label.untrusted or (event.outcome in RAN and (effects.hosts or effects.url)):
        wrapped = text.startswith("<untrusted_content ") and text.endswith("</untrusted_content>")
        trail.require(19, wrapped, "outside content is not wrapped")
        trail.require(19, len(_TAG.findall(text)) <= 2, "outside content holds a tag of its own")


CHECKS: Checks = ((e.CallFinished, _finished),)
