"""What happened to a run's files, in order, and which of its steps are in place.

Steps that changed files form a tree, as commits do: each has the step that was in place when it ran
as its parent, and `head` is the one in place now. Undo and redo move `head`. Both work the same
way: they pick a moment in `edits`, and reverse all that NAVA has done since.

"After" always means in time. A step is numbered when it is requested, and among several agents a
higher number can finish first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nava.domain import events as e
from nava.domain.files import Change

Origin = Literal[
    "run",
    "uncertain",
    "taken",  # It was uncertain, and a forced undo has treated it as the run's.
    "others",
    "undo",
    "capture",
]


@dataclass
class Edit:
    origin: Origin
    changes: Sequence[Change] = ()
    overwritten: Sequence[str] = ()
    tree: str = ""  # Of a capture, once it is done.
    head: int | None = None  # Of an undo or a redo that got through: the head before it.

    @property
    def unsure(self) -> bool:
        """Whether it could be the run's doing or someone else's."""
        return self.origin in ("uncertain", "taken")


class Route(NamedTuple):
    """Reverse `edits[moment:]`, and `head` is in place."""

    moment: int
    head: int
    redo: bool


class History:
    def __init__(self) -> None:
        self.edits: list[Edit] = []
        self.set_aside: list[Change] = []  # Recorded with their bytes, and not among the edits.
        self.head = 0
        self.freed = 0  # The edits before this moment have lost their snapshots.
        self.planned: e.UndoPlanned | None = None  # Until it is finished.
        self.redoable: list[Route] = []  # The way back from each undo, oldest first.
        self._ways_back: dict[int, Route] = {}  # From each step that changed files.
        self._order = {0: 0}  # Of the steps, as they finished.
        self.opened()

    # Folding

    def opened(self) -> None:
        """A process has taken up the run. Its capture tells how the files were at this point."""
        self._awaited = len(self.edits)
        self.edits.append(Edit("capture"))

    def captured(self, tree: str) -> None:
        if self.edits[self._awaited].tree or self._awaited < self.freed:
            self.opened()
        self.edits[self._awaited].tree = tree

    def free(self) -> None:
        self.freed, self.set_aside = len(self.edits), []

    def place(self, step: int) -> None:
        self._order.setdefault(step, len(self._order))

    def add(self, origin: Origin, step: int, changes: Sequence[Change]) -> None:
        if not changes:
            return
        if origin != "others" and step not in self._ways_back:
            self._ways_back[step] = Route(len(self.edits), self.head, redo=False)
            self.head = step
            self.place(step)
        self.edits.append(Edit(origin, changes))

    def finished(self, event: e.UndoFinished) -> None:
        plan, self.planned = self.planned, None
        if plan is None:
            return
        changes = plan.changes if event.changes is None else event.changes
        if not plan.redo and (changes or event.applied):
            # A second try at the same undo shares the first one's way back.
            if not self.redoable or self.redoable[-1].head != self.head:
                self.redoable.append(Route(len(self.edits), self.head, redo=True))
            for edit in self.edits[plan.moment :] if plan.forced else ():
                edit.origin = "taken" if edit.origin == "uncertain" else edit.origin
        self.edits.append(Edit("undo", changes, plan.overwritten))
        if event.applied:
            self.edits[-1].head, self.head = self.head, plan.head
        if event.applied and plan.redo:
            reached = self.line(self.head)
            self.redoable = [
                way for way in self.redoable if way.moment < plan.moment or way.head not in reached
            ]

    # Reading

    @property
    def tip(self) -> int:
        """The last step that changed files, whether or not it has been undone."""
        return self.tip_from(self.head)

    def tip_from(self, head: int) -> int:
        last = next(reversed(self._ways_back), 0)
        return last if head in self.line(last) else head

    @property
    def freed_all(self) -> bool:
        return self.freed == len(self.edits)

    def rank(self, step: int) -> int:
        """Its place in time. One that never finished stands with the last of those before it."""
        if step in self._order:
            return self._order[step]
        return max(rank for earlier, rank in self._order.items() if earlier < step)

    def line(self, step: int) -> list[int]:
        """A step that changed files and those that it builds on, latest first, down to 0."""
        steps = [step]
        while steps[-1]:
            steps.append(self._ways_back[steps[-1]].head)
        return steps

    def undo_route(self, keep: int, *, force: bool) -> Route | None:
        """The way to where no step after `keep` is in place. None if there is nothing to do."""
        route = self._way_back(self.tip, keep)
        if route is None or self.rank(route.head) < self.rank(self.head):
            return route
        unsure = any(edit.origin == "uncertain" for edit in self.edits[route.moment :])
        return route if force and unsure and route.head == self.head else None

    def redo_route(self, keep: int | None) -> Route | None:
        """The way back from the last undo or, with `keep`, forwards to that step."""
        if keep is None:
            return next((way for way in self.redoable[-1:] if self._leads_on(way)), None)
        ways = [self._way_back(way.head, keep) or way for way in self.redoable]
        ahead = [way for way in ways if way.head != self.head and self._leads_on(way)]
        best = max(ahead, key=lambda way: (self.rank(way.head), way.moment), default=None)
        return best and best._replace(redo=True)

    def _way_back(self, step: int, keep: int) -> Route | None:
        kept = self.rank(keep)
        later = [each for each in self.line(step) if self.rank(each) > kept]
        return self._ways_back[later[-1]] if later else None

    def _leads_on(self, way: Route) -> bool:
        return self.head in self.line(way.head)
