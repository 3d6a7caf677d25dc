"""Memory as one call has it. Nothing is read above a clearance, and labels go with what is kept."""

import os
import time
from collections.abc import Iterable
from functools import reduce
from typing import TYPE_CHECKING

from nava.domain import events as e
from nava.domain.errors import ToolError
from nava.domain.files import within
from nava.domain.labels import INTERNAL, Label, rank
from nava.domain.memory import Fact, Hit, Kind, Rows, within_budget
from nava.projections import episodes

if TYPE_CHECKING:
    from nava.gateway.admission import Admission

MAX_HITS = 20
MAX_PAD_KEYS = 500
MAX_PAD_CHARS = 100_000
MAX_KEPT_PER_RUN = 100  # Notes and proposals, which outlast it.
SQL_S = 10


class Memory:
    def __init__(self, call: "Admission") -> None:
        self._call, self._kernel = call, call.kernel
        self._agent, self._state = call.kernel.agent, call.kernel.state
        self._withheld = False

    # What outlasts the run

    def search(self, query: str, kind: Kind | None, max_tokens: int) -> list[Hit]:
        def wanted(hit: Hit) -> bool:
            return kind in (None, hit.kind) and self._may_have(hit)

        hits = within_budget(self._kernel.recall.search(query, MAX_HITS, wanted), max_tokens)
        if self._withheld:
            self._kernel.journal.observer.notice(
                "Earlier runs and notes are kept from the agent, since a rule on reading is newer."
            )
        hits = [hit._replace(label=self._label_of(hit)) for hit in hits]
        self._recalled((hit.stream, hit.label) for hit in hits)
        return hits

    def facts(self) -> list[Fact]:
        """Less what was proposed against them, which is for a person to judge."""
        if self._state.started.guest and self._agent.rules.scope.lists("read"):
            raise ToolError("The user's profile is not among what this client may read.")
        found = [fact for fact in self._kernel.recall.facts() if self._cleared(fact.held.label)]
        shown = [fact for fact in found if not fact.held.label.untrusted]
        self._recalled((fact.held.stream, fact.held.label) for fact in shown)
        return shown

    def note(self, text: str) -> None:
        self._keep(
            e.NoteLeft(project=self._state.project, text=self._masked(text), label=self._lasting)
        )

    def propose(self, key: str, value: str) -> Fact:
        self._keep(e.FactProposed(key=key, value=self._masked(value), label=self._lasting))
        [fact] = (each for each in self._kernel.recall.facts() if each.key == key)
        if fact.against:
            self._kernel.journal.observer.notice(
                f"The profile has a conflict about {key}: nava twin"
            )
        return fact

    def _keep(self, event: e.NoteLeft | e.FactProposed) -> None:
        with self._kernel.back():
            if self._state.kept >= MAX_KEPT_PER_RUN:
                raise ToolError(f"A run can leave {MAX_KEPT_PER_RUN} notes and proposals.")
            self._kernel.journal.stage(event)

    def _may_have(self, hit: Hit) -> bool:
        rules = self._agent.rules
        if not self._cleared(self._label_of(hit)):
            return False
        if hit.kind == "document":
            return not any(map(rules.closed, self._paths(hit)))
        # A run or a note may tell of files that this agent cannot read.
        older = self._kernel.recall.predates(hit.stream, rules)
        self._withheld |= older
        return not (older or rules.scope.lists("read"))

    def _label_of(self, hit: Hit) -> Label:
        """The settings may have raised a document's since it was added."""
        paths = self._paths(hit) if hit.kind == "document" else ()
        now = map(self._agent.rules.label_of, paths)
        return reduce(Label.joined, now, hit.label.joined(INTERNAL))

    def _paths(self, hit: Hit) -> list[str]:
        """One from elsewhere may be from another copy of the workspace, such as a fork's origin."""
        if within(hit.source, root := self._state.started.workspace):
            return [os.path.relpath(hit.source, root)]
        parts = hit.source.split("/")
        return ["/".join(parts[at:]) for at in range(len(parts))]

    def _recalled(self, memories: Iterable[tuple[str, Label]]) -> None:
        if streams := {stream: self._take(label) for stream, label in memories}:
            self._record(e.Recalled(sources=tuple(streams)))

    # What lasts for the run

    def pad(self, *, private: bool) -> list[str]:
        owner = self._agent.name * private
        found = [each for (whose, _), each in list(self._state.pad.items()) if whose == owner]
        return [each.key for each in found if self._cleared(each.label) and self._take(each.label)]

    def read(self, key: str, *, private: bool) -> str:
        written = self._state.pad[self._agent.name * private, key]
        self._take(written.label)
        return written.text or ""

    def write(self, key: str, text: str | None, *, private: bool) -> None:
        new = (self._agent.name * private, key) not in self._state.pad
        if len(text or "") > MAX_PAD_CHARS or (new and len(self._state.pad) >= MAX_PAD_KEYS):
            raise ToolError(
                f"A scratchpad holds {MAX_PAD_KEYS} keys of {MAX_PAD_CHARS:,} characters."
            )
        key, text = self._masked(key), text and self._masked(text)
        self._record(e.PadWritten(key=key, text=text, private=private, label=self._own))

    def deliverables(self) -> list[str]:
        with self._kernel.back():
            return list(filter(self._call.may_read, episodes.deliverables(self._state)))

    def sql(self, statement: str, *, private: bool) -> Rows:
        from nava.projections.tables import Failed

        with self._kernel.back():
            tables = self._state.tables
        with tables.lock:
            until = time.monotonic() + SQL_S

            def stop() -> bool:
                return self._call.time_left_s() <= 0 or time.monotonic() > until

            name, statement = self._agent.name, self._masked(statement)
            try:
                rows, label, change = tables.run(
                    statement, name, self._own, private=private, stop=stop
                )
            except Failed as failure:
                self._take(failure.label)
                raise
            self._take(label)
            if change:
                self._record(change)
        return rows

    # Labels

    @property
    def _own(self) -> Label:
        return INTERNAL.joined(self._agent.label).joined(self._call.label)

    @property
    def _lasting(self) -> Label:
        """We do not see what a guest has read, so later agents cannot rely on what it leaves."""
        return self._own.joined(Label("public", self._state.started.guest))

    def _cleared(self, label: Label) -> bool:
        return rank(label.level) <= rank(self._agent.rules.clearance)

    def _take(self, label: Label) -> Label:
        if not self._cleared(label):
            raise ToolError(f"That is {label.level}, and this agent is cleared for less.")
        self._call.label = self._call.label.joined(label)
        return label

    def _masked(self, text: str) -> str:
        return self._kernel.masker.mask(text.encode(errors="replace").decode())

    def _record(self, event: e.Event) -> None:
        with self._kernel.back():
            self._kernel.journal.stage(event)
