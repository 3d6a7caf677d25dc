"""What there is to remember, a row each. A run's start reads it, so each commit writes it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from nava.domain import events as e
from nava.domain.conversation import clipped
from nava.domain.labels import INTERNAL, PUBLIC, Label, Level
from nava.domain.memory import Claim, Fact, Project, is_run
from nava.ledger.recorder import Cursor, Recorder

GIST_CHARS = 400
ALL = 2**62


class Row(NamedTuple):
    """What `key` and `text` hold depends on the kind:

    episode, guest   the objective, and the answer   `state` is the run's status
    document         its path, and its digest        `state` is "dropped" once it is gone
    note             "", and its text
    fact, proposal   the key, and the value          `state` is "settled" once a person has spoken
    quote            a stream that this one quotes
    name, member     "" or a workspace, and the name
    """

    position: int
    stream: str
    time: str
    kind: str
    project: str
    key: str = ""
    text: str = ""
    level: Level = "public"
    untrusted: str = ""
    state: str = ""
    undone: bool = False
    changed: int = 0  # The position of the last event that touched it.

    @property
    def label(self) -> Label:
        return Label(self.level, self.untrusted)

    @property
    def source(self) -> str:
        named = {"document": self.key, "note": f"note:{self.position}"}
        return named.get(self.kind, f"run:{self.stream}")

    @property
    def gist(self) -> str:
        return {"document": "", "note": self.text}.get(self.kind, self.key)


class MemoryTable:
    table = "memories"
    schema = (
        "CREATE TABLE memories (position INTEGER, stream TEXT, time TEXT, kind TEXT, project TEXT, "
        "key TEXT, text TEXT, level TEXT, untrusted TEXT, state TEXT, undone INTEGER, "
        "changed INTEGER)",
        "CREATE INDEX memories_by_kind ON memories (kind, project, position)",
        "CREATE INDEX memories_by_change ON memories (project, changed)",
        "CREATE INDEX memories_by_stream ON memories (stream)",
    )

    def apply(self, cursor: Cursor, records: Sequence[e.Record]) -> None:
        for record in records:
            if fold := _FOLDS.get(type(record[4])):
                fold(cursor, record, record[4])


def _add(
    cursor: Cursor, at: e.Record, kind: str, project: str, key: str, text: str, label: Label
) -> None:
    row = Row(at.position, at.run, at.time, kind, project, key, text, *label, changed=at.position)
    cursor.execute(f"INSERT INTO memories VALUES ({','.join('?' * len(row))})", row)


def _set(cursor: Cursor, at: e.Record, where: str, *given: object, **values: object) -> None:
    columns = "".join(f", {name} = ?" for name in values)
    statement = f"UPDATE memories SET changed = ?{columns} WHERE {where}"
    cursor.execute(statement, (at.position, *values.values(), *given))


_EPISODE = "stream = ? AND +kind IN ('episode', 'guest')"


def _started(cursor: Cursor, at: e.Record, event: e.RunStarted) -> None:
    kind, project = "guest" if event.guest else "episode", event.project or event.workspace
    _add(cursor, at, kind, project, clipped(event.objective, GIST_CHARS), "", INTERNAL)
    if event.briefing:
        _add(cursor, at._replace(run=event.briefing), "quote", "", at.run, "", PUBLIC)


def _ended(cursor: Cursor, at: e.Record, event: e.RunEnded) -> None:
    answer, label = clipped(event.answer, GIST_CHARS), INTERNAL.joined(event.label)._asdict()
    _set(cursor, at, _EPISODE, at.run, state=event.status, text=answer, **label)


def _halted(cursor: Cursor, at: e.Record, event: e.RunHalted) -> None:
    _set(cursor, at, f"{_EPISODE} AND state = ''", at.run, state=event.status)


def _resumed(cursor: Cursor, at: e.Record, _: e.RunResumed) -> None:
    cursor.execute(f"UPDATE memories SET state = '' WHERE {_EPISODE}", (at.run,))


def _undone(cursor: Cursor, at: e.Record, event: e.UndoFinished) -> None:
    if event.applied:
        _set(cursor, at, "stream = ?", at.run, undone=not event.whole)


def _went_on(cursor: Cursor, at: e.Record, event: e.CallFinished) -> None:
    if event.changes:  # Its notes may be of the part that was undone, so they keep their mark.
        _set(cursor, at, f"{_EPISODE} AND undone = 1", at.run, undone=False)


def _erased(cursor: Cursor, at: e.Record, _: e.RunErased) -> None:
    cursor.execute("DELETE FROM memories WHERE stream = ?", (at.run,))


def _document(cursor: Cursor, at: e.Record, event: e.DocumentKept) -> None:
    cursor.execute("DELETE FROM memories WHERE stream = ?", (at.run,))
    dated = at._replace(time=event.modified)
    _add(cursor, dated, "document", event.project, event.path, event.digest, event.label)


def _dropped(cursor: Cursor, at: e.Record, _: e.DocumentDropped) -> None:
    _set(cursor, at, "stream = ?", at.run, state="dropped")


def _note(cursor: Cursor, at: e.Record, event: e.NoteLeft) -> None:
    _add(cursor, at, "note", event.project, "", event.text, event.label)


def _proposed(cursor: Cursor, at: e.Record, event: e.FactProposed) -> None:
    _add(cursor, at, "proposal", "", event.key, event.value, event.label)


def _stated(cursor: Cursor, at: e.Record, event: e.FactStated) -> None:
    if not (is_run(at.run) or at.agent):  # No agent can write outside its run.
        _set(cursor, at, "kind IN ('fact', 'proposal') AND key = ?", event.key, state="settled")
        _add(cursor, at, "fact", "", event.key, event.value, INTERNAL)


def _rejected(cursor: Cursor, at: e.Record, event: e.ProposalsRejected) -> None:
    for position in event.positions:
        _set(cursor, at, "kind = 'proposal' AND position = ?", position, state="settled")


def _quoted(cursor: Cursor, at: e.Record, event: e.Briefed | e.Recalled) -> None:
    for source in event.sources:
        _add(cursor, at, "quote", "", source, "", PUBLIC)


def _named(cursor: Cursor, at: e.Record, event: e.ProjectNamed) -> None:
    _add(cursor, at, "name", "", event.project, event.name, PUBLIC)


def _joined(cursor: Cursor, at: e.Record, event: e.ProjectJoined) -> None:
    _add(cursor, at, "member", "", event.workspace, event.project, PUBLIC)


_FOLDS: dict[type[e.Event], Callable[[Cursor, e.Record, Any], None]] = {
    e.RunStarted: _started,
    e.RunEnded: _ended,
    e.RunHalted: _halted,
    e.RunResumed: _resumed,
    e.UndoFinished: _undone,
    e.CallFinished: _went_on,
    e.RunErased: _erased,
    e.DocumentKept: _document,
    e.DocumentDropped: _dropped,
    e.NoteLeft: _note,
    e.FactProposed: _proposed,
    e.FactStated: _stated,
    e.ProposalsRejected: _rejected,
    e.Briefed: _quoted,
    e.Recalled: _quoted,
    e.ProjectNamed: _named,
    e.ProjectJoined: _joined,
}


class Memories:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def _rows(self, clause: str, *given: object) -> list[Row]:
        found = self._recorder.query(f"SELECT * FROM memories WHERE {clause}", *given)
        return list(map(Row._make, found))

    def newest(self, kind: str, project: str = "", limit: int = ALL) -> list[Row]:
        return self._rows(
            "kind = ? AND project = ? ORDER BY position DESC LIMIT ?", kind, project, limit
        )

    def changed_since(self, project: str, position: int) -> list[Row]:
        return self._rows("project = ? AND changed > ? ORDER BY changed", project, position)

    def last_change(self, project: str) -> int:
        statement = "SELECT max(changed) FROM memories WHERE project = ?"
        return self._recorder.query(statement, project)[0][0] or 0

    def quoting(self, streams: Sequence[str]) -> list[str]:
        wanted = set(streams)
        holders = (row.stream for row in self.newest("quote") if row.key in wanted)
        return [stream for stream in dict.fromkeys(holders) if stream not in wanted]

    def facts(self, limit: int = ALL) -> list[Fact]:
        """With `limit`, as far as the newest claims of each kind show them."""
        claims: dict[str, list[Claim]] = {}
        for row in (r for kind in ("fact", "proposal") for r in self.newest(kind, "", limit)[::-1]):
            if not row.state:
                claim = Claim(row.text, row.position, row.stream, row.label, row.kind == "fact")
                claims.setdefault(row.key, []).append(claim)
        return [
            Fact(key, held, tuple(_against(held, rest)))
            for key, (held, *rest) in sorted(claims.items())
        ]

    def latest(self, kind: str) -> dict[str, str]:
        """Names by project, or projects by the workspace that is a member."""
        return {row.key: row.text for row in reversed(self.newest(kind))}

    def projects(self) -> list[Project]:
        statement = (
            "SELECT project, count(*) FILTER (WHERE kind IN ('episode', 'guest')), "
            "count(*) FILTER (WHERE kind = 'document' AND state = ''), "
            "count(*) FILTER (WHERE kind = 'note') "
            "FROM memories WHERE project != '' GROUP BY 1 ORDER BY max(changed) DESC"
        )
        counts, names = (
            {id_: rest for id_, *rest in self._recorder.query(statement)},
            self.latest("name"),
        )
        return [
            Project(id_, names.get(id_, ""), *counts.get(id_, (0, 0, 0))) for id_ in counts | names
        ]


def _against(held: Claim, others: Sequence[Claim]) -> Iterator[Claim]:
    seen = {held.value.casefold()}
    for claim in others:
        if claim.value.casefold() not in seen:
            seen.add(claim.value.casefold())
            yield claim
