"""Calls that NAVA makes itself. They are a guest's run, so they are judged, recorded and undone."""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from nava.app.starting import Starting
from nava.domain import events as e
from nava.domain.conversation import ToolCall
from nava.domain.errors import NavaError
from nava.domain.labels import Label
from nava.domain.ports import Answer, Approver
from nava.domain.roles import DEFAULT_ROLE
from nava.domain.settings import Settings
from nava.domain.tool import Tool
from nava.gateway import guests
from nava.gateway.gateway import Gateway
from nava.projections.step import Step

GUEST = "NAVA"


class OwnRun:
    """`sources` are the runs whose content it holds, so that erasing one of them names it."""

    def __init__(
        self, nava: Starting, objective: str, label: Label, sources: Sequence[str], run: str = ""
    ) -> None:
        self._nava, self._objective, self._label = nava, objective, label
        self._sources, self._run = tuple(sources), run or None

    def place(self, root: Path, files: Tool, by: str) -> str:
        """Gives the run. A person, if `by` names one, has answered the rules that would ask."""
        settings = self._nava._settings(root)
        [step] = self.call(root, settings, [files], lambda _: Answer(True, by) if by else None)
        if step.outcome != "done":
            raise NavaError(f"Nothing was written. {step.receipt.output if step.receipt else ''}")
        return step.run

    def call(
        self,
        root: Path,
        settings: Settings,
        calls: Sequence[Tool],
        approver: Approver | None = None,
        seen_as: Path | None = None,
    ) -> list[Step]:
        """Up to the first that fails."""
        nava = self._nava
        nava._close_dead_runs()
        masker = nava._masker(root, settings)
        own = {
            "objective": self._objective,
            "project": nava._project_of(seen_as or root),
            "guest": GUEST,
            "aside": True,
            "system_prompt": "",
            "brief": "",
            "tools": (calls[0].spec(),),
            "label": self._label,
        }
        started = nava._describe_run("", root, settings, DEFAULT_ROLE, masker)
        started = nava._as_recorded(started.model_copy(update=own), masker)
        with (
            nava._begun(started, self._run) as journal,
            closing(nava._staff(root, settings)) as staff,
            nava._kernel(journal, staff, settings, masker, seen_as) as kernel,
        ):
            journal.stage(e.Recalled(sources=self._sources))

            def served() -> Iterator[Step]:
                for tool in calls:
                    arguments = tool.model_dump_json(exclude_defaults=True)
                    call = ToolCall(id="", tool=tool.name, arguments=arguments)
                    ask = approver or kernel.approver
                    yield (step := guests.serve(kernel, call, ask, tool, nullcontext))
                    if step.outcome != "done":
                        return

            with kernel.away():
                steps = list(served())
            gateway, done = Gateway(kernel), steps[-1].outcome == "done"
            ended = e.RunEnded(status="done" if done else "failed")
            gateway.end(gateway.interruption() if nava.interrupt.requested and not done else ended)
        return steps
