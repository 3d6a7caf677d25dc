"""What a person does with memory: documents, notes, the twin and projects."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nava.adapters.embeddings import LocalEmbedder
from nava.app.auditing import Auditing
from nava.app.opening import PERSON
from nava.app.wiring import StrPath
from nava.domain import events as e
from nava.domain import memory as m
from nava.domain.errors import NavaError, UsageError
from nava.domain.files import content_name, native, portable, within
from nava.domain.labels import INTERNAL, PUBLIC, Label
from nava.domain.progress import tracked
from nava.domain.rules import Rules
from nava.projections.episodes import deliverables
from nava.projections.memories import Row
from nava.projections.run import RunState
from nava.replay.collect import erase


class Remembering(Auditing):
    @property
    def _project(self) -> str:
        return self._project_of(self.workspace)

    # Documents and notes

    def add_to_memory(self, path: StrPath, *, trusted: bool | None = None) -> m.Added:
        """A file, or a folder as git would see it. Only what has changed is indexed again.

        Unless `trusted` is given, a file is untrusted if it was so before, or if a run wrote it
        after reading such content.
        """
        from nava.app.documents import MAX_FILES, Reader, Skipped

        top, root, project = (self.workspace / path).resolve(), self.workspace, self._project
        if not top.exists():
            raise UsageError(f"There is no {top}.")
        settings = self._settings(root)
        model = settings.memory.embeddings
        embedder = LocalEmbedder(model, may_download=True) if model else None
        rules = Rules(settings, self._role, portable(str(root)))
        masker = self._masker(root, settings)
        reader = Reader(project, root, rules, self._protected, masker, embedder)
        if len(files := list(reader.files(top))) > MAX_FILES:
            raise UsageError(f"{top} has {len(files):,} files, and the limit is {MAX_FILES:,}.")
        self._close_dead_runs()  # So that what they wrote is known.
        with self._presence.claim(f"adding-{content_name(project.encode())[:16]}") as free:
            if not free:
                raise NavaError("Another process is adding to this project. Try again afterwards.")
            known = {row.key: row for row in self._memories.newest("document", project)}
            index = self._memory(project).index
            marks, added = index.tainted() if trusted is None else {}, m.Added([], [], [], {})
            for file in tracked(files, "Reading", self._indexing):
                name, before = reader.name(file), known.get(key := portable(file.as_posix()))
                mark = "" if trusted else (before and before.untrusted) or marks.get(key, "")
                if not mark and trusted is False:
                    mark = portable(name)
                label = Label("public", mark)
                try:
                    kept = reader.read(
                        file, label, before.text if before and not before.state else ""
                    )
                except Skipped as why:
                    added.skipped[name] = str(why)
                    continue
                if kept:
                    self._ledger.append(before.stream if before else m.new_shelf(), PERSON, [kept])
                (added.indexed if kept else added.unchanged).append(name)
                known.pop(key, None)
            for row in known.values():
                name = reader.name(file := Path(native(row.key)))
                gone = name in added.skipped or not file.exists()
                if gone and not row.state and file.is_relative_to(top):
                    self._ledger.append(row.stream, PERSON, [e.DocumentDropped()])
                    added.dropped.append(name)
            index.catch_up()
        return added

    def leave_note(self, text: str) -> str:
        """Gives its source."""
        text = self._own_words(_checked(m.NoteText, text, "The note"))
        note = e.NoteLeft(project=self._project, text=text, label=INTERNAL)
        [record] = self._ledger.append(m.new_shelf(), PERSON, [note], settle=True)
        return f"note:{record.position}"

    def search_memory(
        self, query: str, limit: int = 10, kind: m.Kind | None = None, max_tokens: int | None = None
    ) -> list[m.Hit]:
        model = self._settings(self.workspace).memory.embeddings
        memory = self._memory(self._project, model)
        hits = memory.search(query, limit, lambda hit: kind in (None, hit.kind))
        return m.within_budget(hits, max_tokens) if max_tokens else hits

    def memory_links(self, name: str) -> m.Links:
        return self._memory(self._project).index.links(name)

    def memories(self) -> list[Row]:
        """This project's documents, notes and runs, newest first."""
        rows = self._memories.changed_since(self._project, 0)
        return sorted((row for row in rows if row.state != "dropped"), reverse=True)

    # Forgetting

    def to_forget(self, source: str) -> m.Forgetting:
        """`source` is a path, `note:POSITION`, `run:ID` or `fact:KEY`."""
        if not source.strip():  # As a path, it would be the whole workspace.
            raise UsageError("Say what to forget: a file, a folder, note:N, run:ID or fact:KEY.")
        kind, _, name = source.partition(":")
        memories, project = self._memories, self._project
        if kind == "run":
            found = {f"run:{self.resolve(name)}": self.resolve(name)}
        elif kind == "note":
            notes = memories.newest("note", project)
            found = {row.source: row.stream for row in notes if row.source == source}
        elif kind == "fact":
            key = _checked(m.FactKey, name, "The key")
            rows = (*memories.newest("fact"), *memories.newest("proposal"))
            found = {
                f"{key}: {r.text} (event {r.position})": r.stream for r in rows if r.key == key
            }
        else:
            top = portable((self.workspace / source).resolve().as_posix())
            found = {
                r.key: r.stream for r in memories.newest("document", project) if within(r.key, top)
            }
        if not (streams := list(dict.fromkeys(found.values()))):
            raise UsageError(
                f"This project's memory has no {source}. `nava memory list` shows what it has."
            )
        runs, holders = (
            list(filter(m.is_run, each)) for each in (streams, memories.quoting(streams))
        )
        return m.Forgetting(list(found), streams, runs, holders)

    def forget(self, forgetting: m.Forgetting, by: str) -> None:
        """For good. What an agent left is in its run's record, so that whole run is erased."""
        with self._alone():
            self._erase_quotes(forgetting.streams, by)
            for stream in forgetting.streams:
                if m.is_run(stream):
                    erase(self._ledger, stream, by)
                else:
                    self._ledger.erase_payloads(stream, by)
            self._ledger.recorder.scrub()

    # The twin

    def twin(self) -> list[m.Fact]:
        return self._memories.facts()

    def state_fact(self, key: str, value: str, by: str) -> None:
        key = _checked(m.FactKey, key, "The key")
        value = self._own_words(_checked(m.FactValue, value, "The value"))
        with self._reading_content():
            shelves = (row.stream for row in self._memories.newest("fact") if row.key == key)
            stated = e.FactStated(key=key, value=value, by=by)
            self._ledger.append(next(shelves, m.new_shelf()), PERSON, [stated], settle=True)

    def reject_proposals(self, key: str, by: str) -> int:
        key = _checked(m.FactKey, key, "The key")
        rows = self._memories.newest("proposal")
        if not (positions := tuple(r.position for r in rows if r.key == key and not r.state)):
            raise UsageError(
                f"Nothing is proposed for {key}. To erase it: nava memory forget fact:{key}"
            )
        self._record(e.ProposalsRejected(positions=positions, by=by))
        return len(positions)

    def _own_words(self, text: str) -> str:
        masker = self._masker(self.workspace, self._settings(self.workspace))
        return masker.mask(text)

    # Projects

    def projects(self) -> list[m.Project]:
        """This folder's comes first."""
        found, own = self._memories.projects(), self._project
        first = [each for each in found if each.id == own] or [m.Project(own, "", 0, 0, 0)]
        return first + [each for each in found if each.id != own]

    def name_project(self, name: str) -> None:
        name, (own, *others) = _checked(m.FactValue, name, "The name"), self.projects()
        if taken := [each.id for each in others if each.name == name]:
            raise UsageError(f"{taken[0]} has that name. To share its memory: nava projects switch")
        self._record(e.ProjectNamed(project=own.id, name=name))
        if own.id == (here := portable(self.workspace.as_posix())):  # For the folders below it.
            self._record(e.ProjectJoined(workspace=here, project=here))

    def switch_project(self, name: str) -> m.Project:
        """From now on this folder has that project's memory. `.` is the folder's own."""
        folder = portable((self.workspace / name).resolve().as_posix())
        here = portable(self.workspace.resolve().as_posix())
        known = self.projects()
        named = [each for each in known if each.name == name]
        found = named or [each for each in known if each.id == folder]
        if not found and folder != here:
            raise UsageError(f"There is no project {name!r}. `nava projects` lists them.")
        self._record(e.ProjectJoined(workspace=here, project=found[0].id if found else here))
        return self.projects()[0]

    # A run's working memory

    def deliverables(self, state: RunState) -> list[str]:
        return deliverables(state)

    def query_tables(self, run: str, sql: str = "") -> m.Rows:
        """Of any of the run's agents. Nothing is changed."""
        stop, tables = lambda: self.interrupt.requested, self.state(run).tables
        rows, _, change = tables.run(sql, None, PUBLIC, private=False, stop=stop)
        if change:
            raise UsageError("Only the run's agents can change its tables.")
        return rows


def _checked(kind: Any, text: str, what: str) -> str:
    try:
        return str(TypeAdapter(kind).validate_python(text.encode(errors="replace").decode()))
    except ValidationError as error:
        raise UsageError(
            f"{what}: {error.errors()[0]['msg'].removeprefix('Value error, ')}."
        ) from None
