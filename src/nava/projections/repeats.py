"""Whether an agent is going round in circles."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from nava.domain import events as e
from nava.domain.conversation import ToolCall
from nava.domain.files import Change

SPARE_REPEATS = 2  # A call that succeeds is given so many more tries than one that fails.


class Repeats:
    """Counts calls with the same result since files last changed in a way that was new."""

    def __init__(self) -> None:
        self.warning = ""  # About the last call.
        self.stuck = ""
        self._edits: set[int] = set()
        self._counts: Counter[int] = Counter()
        self._streak: Counter[int] = Counter()  # Since the last result that was new.

    def changed(self, changes: Sequence[Change]) -> None:
        if changes and (edit := hash(tuple(changes))) not in self._edits:
            self._edits.add(edit)
            self.forget()

    def forget(self) -> None:
        self._counts.clear()
        self._streak.clear()

    def finished(
        self, call: ToolCall, receipt: e.CallFinished, max_retries: int, *, job_lives: bool
    ) -> None:
        self.warning = ""
        self.changed(receipt.changes)
        if receipt.outcome in ("unknown", "not_started") or (receipt.waited and job_lives):
            return
        failed = receipt.outcome != "done"
        # The same failure seldom takes the same time, or has the same address in its trace.
        result = re.sub(r"0x\w+|\d+", "", receipt.output) if failed else receipt.output
        same = hash(
            (call.tool, _canonical(call.arguments), (not failed and receipt.full_output) or result)
        )
        if same not in self._counts:
            self._streak.clear()
        self._counts[same] += 1
        self._streak[same] += 1
        count = (self._counts if failed else self._streak)[same]
        if count < max(max_retries, 1 if failed else 2):
            return
        what = f"{'failed' if failed else 'given the same result'} {count} times"
        # A long round of calls is more often a thorough look than a loop.
        spare = SPARE_REPEATS * (1 if len(self._streak) <= 2 else 3)
        if count >= max_retries + (1 if failed else spare):
            self.stuck = f"The loop guard stopped it: {call.tool} has {what}, with nothing new."
        else:
            self.warning = (
                f"[This {call.tool} call has {what}, and nothing has changed. Do something else, "
                "or say what is in your way. If you keep repeating it, you will be stopped.]"
            )


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
