"""Making a commit: catch up, check, seal, sign and store."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Protocol

from pydantic_core import from_json
from zstandard import ZstdCompressor

from nava.domain.errors import LedgerError, NotAdmitted
from nava.domain.events import Event, Record
from nava.ledger import content, merkle, writers
from nava.ledger.envelope import Link, seal
from nava.ledger.note import Checkpoint
from nava.ledger.reader import SEE_VERIFY, Reader
from nava.ledger.recorder import Commit, Cursor, Recorder, T
from nava.ledger.tip import tip_of

MAX_LINKS = 10_000


class Refused(Exception):
    """By a projection, so that the commit is not made."""


class KernelProjection(Protocol):
    """A table that is written in each commit, and that can refuse one."""

    @property
    def table(self) -> str: ...

    @property
    def schema(self) -> Sequence[str]:
        """The statements that create it."""

    def apply(self, cursor: Cursor, records: Sequence[Record]) -> None:
        """They are all of one run."""


class Draft:
    """The commits of one transaction."""

    def __init__(self, cursor: Cursor, tree: merkle.Frontier) -> None:
        self.cursor, self.tree = cursor, merkle.Frontier(tree.size, tree.peaks)
        self.records: list[Record] = []
        self.links: dict[str, Link] = {}
        self.signature = self.note = b""

    def landed(self, cursor: Cursor) -> bool:
        """The write lock is held, so a transaction whose reply was lost is over by now."""
        cursor.execute("SELECT signature FROM commits WHERE size = ?", (self.tree.size,))
        return bool(self.signature) and cursor.fetchall() == [(self.signature,)]


class Appender(Reader):
    """One writer among any number, in this process or others."""

    content: content.Content

    def __init__(
        self, recorder: Recorder, home: Path, projections: Sequence[KernelProjection]
    ) -> None:
        self._tip = tip_of(recorder)
        super().__init__(recorder, home, self._tip.roster)
        self.projections = projections
        self.fence: Callable[[Cursor], None] = lambda _: None  # It raises to refuse a write.
        self._compressor = ZstdCompressor(level=1)

    def append(
        self, run: str, agent: str, events: Sequence[Event], *, settle: bool = False
    ) -> list[Record]:
        """Record events in one durable, signed commit. `settle` syncs the anchor as well."""

        def work(draft: Draft) -> None:
            content.insert(draft.cursor, batch)
            self._write(draft, run, agent, events)

        try:
            batch = self.content.prepare()
            records = self._commit(work, settle=settle)
        except OSError as error:
            advice = "Check the disk and its free space."
            raise LedgerError(f"Cannot write the ledger: {error}. {advice}") from error
        except (ValueError, IndexError) as error:
            raise LedgerError(f"Cannot write the ledger: {error}. {SEE_VERIFY}") from error
        self.content.committed(batch)
        return records

    def write(self, work: Callable[[Cursor], T]) -> T:
        """A transaction that records no event. It must be safe to do twice."""

        def fenced(cursor: Cursor) -> T:
            self.fence(cursor)
            return work(cursor)

        return self.recorder.write(fenced)

    def _commit(
        self, work: Callable[[Draft], None], *, settle: bool = False, restored: bool = False
    ) -> list[Record]:
        """Exactly once, however often the connection is lost."""
        drafts: list[Draft] = []
        tip = self._tip

        def transaction(cursor: Cursor, patient: bool) -> Draft | None:
            if drafts and drafts[-1].landed(cursor):
                return drafts[-1]
            self.fence(cursor)
            if restored or not self._catch_up(cursor):
                if not patient:
                    return None
                self._start_afresh(restored=restored)
            if self.recorder.url and tip.tree.size:
                self.require_admitted(tip.roster.writers)
            drafts.append(draft := Draft(cursor, tip.tree))
            work(draft)
            return draft

        def anchor(draft: Draft | None) -> None:
            if draft and restored:
                self.anchor.reset(draft.note)
            elif draft:
                self.anchor.advance(draft.tree.size, draft.note, sync=settle)

        with tip.lock:
            patient = restored or not self.recorder.url
            while not (draft := self.recorder.write(partial(transaction, patient=patient), anchor)):
                self._start_afresh()  # It is far behind, and other machines need not wait for that.
                patient = True
            tip.tree, tip.signature = draft.tree, draft.signature
            if len(tip.links) > MAX_LINKS:
                tip.links.clear()
            tip.links |= draft.links
            if "" in draft.links:
                self._heed_outside()
        return draft.records

    def _catch_up(self, cursor: Cursor) -> bool:
        """Bring the tip to where the database is, if that is quickly done."""
        tip = self._tip
        if (news := tip.news(cursor)) and "" in news.runs:
            self._heed_outside()
        if not news or self.anchor.exceeds(news.tree.size) or not self._vouched(*news):
            return False
        tip.tree, tip.signature, runs = news
        for run in runs:
            tip.links.pop(run, None)
        return True

    def _start_afresh(self, *, restored: bool = False) -> None:
        tip = self._tip
        if restored:
            tip.roster.forget()
        elif gap := self.gap():
            raise LedgerError(
                f"The ledger cannot be written: {gap.rstrip('.')}. If you restored a backup on "
                "purpose, run `nava audit accept-restore`."
            )
        head, signature = self.head()
        tip.tree = merkle.frontier(self.recorder.stored_hash, head.size)
        tip.signature, tip.links = signature, {}
        self._heed_outside()

    def _vouched(self, tree: merkle.Frontier, signature: bytes, runs: set[str]) -> bool:
        if not runs:
            return True
        checkpoint = Checkpoint(tree.size, tree.root())
        if self.recorder.url:
            return bool(writers.signer_of(self._tip.roster.writers, checkpoint, signature))
        return bool(self.signer(checkpoint, signature))

    def _heed_outside(self) -> None:
        """On a shared ledger, an event outside any run may revoke a key or stop all work."""
        if self.recorder.url:
            self.writers()
            self.recorder.outside = self._tip.roster.size

    def _write(self, draft: Draft, run: str, agent: str, events: Sequence[Event]) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        link = draft.links.get(run) or self._tip.links.get(run) or self._last_link(run)
        cursor, tree, first = draft.cursor, draft.tree, draft.tree.size
        draft.records = [
            tuple.__new__(Record, (at, run, agent, time, event))  # Twice as fast as Record().
            for at, event in enumerate(events, first)
        ]
        for projection in self.projections:
            projection.apply(cursor, draft.records)
        envelopes, payloads, leaves = seal(events, first, run, agent, time, link)
        hashes = b"".join(map(tree.add, leaves))
        checkpoint = Checkpoint(tree.size, tree.root())
        signature = self._signer.sign(checkpoint)
        draft.note = self.verifier.note(checkpoint, signature)
        draft.signature = self.verifier.key_id + signature if self.recorder.url else signature
        packed = self._compressor.compress(b"\n".join(payloads))  # They repeat each other.
        commit = Commit(tree.size, first, run, draft.signature, hashes, packed)
        self.recorder.insert_commit(cursor, commit, [event.kind[0] for event in events], envelopes)
        draft.links[run] = Link(link.number + len(events) - 1).after(leaves[-1])

    def _last_link(self, run: str) -> Link:
        size = self.recorder.query("SELECT max(size) FROM commits WHERE run = ?", run)[0][0]
        if size is None:
            return Link()
        line, tree = b"".join(self._lines(size - 1, size)), self._tip.tree
        self._check_included(line, size - 1, Checkpoint(tree.size, tree.root()))
        return Link(from_json(line)["number"]).after(merkle.leaf_hash(line))

    def rebuild_projections(self, only: Sequence[KernelProjection] = ()) -> None:
        self.write(partial(self.project_into, only=only))

    def project_into(self, cursor: Cursor, only: Sequence[KernelProjection] = ()) -> None:
        for projection in (projections := only or self.projections):
            for statement in (f"DROP TABLE IF EXISTS {projection.table}", *projection.schema):
                cursor.execute(statement)
        for record in self.records():
            for projection in projections:
                projection.apply(cursor, [record])

    def require_admitted(self, known: list[writers.Writer] | None = None) -> writers.Writer:
        if own := self.own_entry(known):
            return own
        revoked = any(str(each.key) == str(self.verifier) for each in self.writers())
        raise NotAdmitted(
            f"This home's key {'was revoked' if revoked else 'may not yet write to the ledger'}. "
            f"To admit it, run on a machine that writes: nava ledger admit {self.verifier} NAME"
        )
