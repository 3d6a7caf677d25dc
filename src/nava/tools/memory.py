"""What an agent remembers: for later runs, about the user, and for its own run."""

import os

from pydantic import Field
from pydantic_core import to_json

from nava.domain.effects import Effects
from nava.domain.errors import ToolError
from nava.domain.files import listed, within
from nava.domain.memory import FactKey, FactValue, Hit, Kind, NoteText
from nava.domain.tool import Output, Tool, ToolContext

REMEMBERS = Effects(remembers=True)


class MemorySearch(Tool):
    """Search this project's memory: earlier runs, their notes, and the user's documents."""

    name = "memory_search"
    suite = "memory"

    query: str = Field(min_length=1, max_length=2000)
    kind: Kind | None = None
    max_tokens: int = Field(1500, ge=100, le=6000)

    def effects(self) -> Effects:
        return Effects()

    def run(self, context: ToolContext) -> Output:
        hits = context.memory.search(self.query, self.kind, self.max_tokens)
        found = "\n\n".join(f"[{_about(hit, str(context.root))}]\n{hit.text}" for hit in hits)
        named = dict.fromkeys(name for hit in hits[:3] for name in hit.entities)
        if named:
            found += f"\n\nRelated: {listed(list(named))}"
        return Output(found or "Nothing matches.")


def _about(hit: Hit, root: str) -> str:
    source = os.path.relpath(hit.source, root) if within(hit.source, root) else hit.source
    source += f":{hit.line}" * (hit.kind == "document")
    marks = ("its run was undone" * hit.undone, "untrusted" * bool(hit.label.untrusted))
    return "; ".join(filter(None, (source, hit.heading, hit.time[:10], *marks)))


class MemoryNote(Tool):
    """Leave a short note for later runs in this project: a lasting fact that was hard to find."""

    name = "memory_note"
    suite = "memory"

    text: NoteText

    def effects(self) -> Effects:
        return REMEMBERS

    def run(self, context: ToolContext) -> Output:
        context.memory.note(self.text)
        return Output("Noted.")


class ProfilePropose(Tool):
    """Propose a lasting fact or preference of the user's. Only they can confirm it."""

    name = "profile_propose"
    suite = "profile"

    key: FactKey
    value: FactValue

    def effects(self) -> Effects:
        return REMEMBERS

    def run(self, context: ToolContext) -> Output:
        fact = context.memory.propose(self.key, self.value)
        if fact.held.value.casefold() != self.value.casefold():
            return Output("The profile says otherwise. It stays so until the user decides.")
        return Output("The user has confirmed that." if fact.held.stated else "Proposed.")


class ProfileRead(Tool):
    """List what is known of the user."""

    name = "profile_read"
    suite = "profile"

    def effects(self) -> Effects:
        return Effects()

    def run(self, context: ToolContext) -> Output:
        lines = (f"{f.key}: {f.held.value} ({f.trust})" for f in context.memory.facts())
        return Output("\n".join(lines) or "Nothing is known.")


class Scratchpad(Tool):
    """Write, read or list notes that last for this run, and outlast compaction. The list also has
    the files that the run has made.
    """

    name = "scratchpad"
    suite = "workpad"

    key: str = Field("", max_length=100, description="Leave it out for the list.")
    text: str | None = Field(None, description="Leave it out to read. Empty removes the key.")
    private: bool = Field(False, description="Your own pad, and not the team's.")

    def effects(self) -> Effects:
        return Effects(remembers=self.text is not None)

    def run(self, context: ToolContext) -> Output:
        memory = context.memory
        if self.key and self.text is not None:
            memory.write(self.key, self.text or None, private=self.private)
            return Output("Written." if self.text else "Removed.")
        if self.text is not None:
            raise ToolError("Give a key to write under.")
        if self.key:
            try:
                return Output(memory.read(self.key, private=self.private))
            except KeyError:
                raise ToolError(f"There is no {self.key!r} on that pad.") from None
        lists = {"The team's": memory.pad(private=False), "Your own": memory.pad(private=True)}
        lists["Files made"] = memory.deliverables()
        return Output(
            "\n".join(f"{name}: {', '.join(keys) or 'none'}" for name, keys in lists.items())
        )


class TableSql(Tool):
    """Run one SQLite statement on tables that last for this run. Nothing can be dropped or
    renamed.
    """

    name = "table_sql"
    suite = "workpad"

    sql: str = Field("", max_length=200_000, description="Leave it out to see the tables.")
    private: bool = Field(False, description="The table that this creates is yours alone.")

    def effects(self) -> Effects:
        return REMEMBERS

    def run(self, context: ToolContext) -> Output:
        columns, rows, more, changed = context.memory.sql(self.sql, private=self.private)
        lines = [to_json(row, bytes_mode="hex").decode() for row in (columns, *rows) if row]
        if more:
            lines.append("[There are more rows.]")
        elif not columns:
            lines.append(f"[{changed} rows changed.]")
        return Output("\n".join(lines))
