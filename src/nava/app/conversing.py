"""A run as a conversation in another program, which needs its id before its first turn."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from nava.app.attachments import Attachment
from nava.app.embedding import Embedding
from nava.app.opening import new_run_id
from nava.app.reading import Reading
from nava.domain.files import Change, is_a
from nava.domain.reports import Summary
from nava.replay.diff import masked_reader

if TYPE_CHECKING:
    from nava.app.streams import Stream

Texts = Callable[[Change], tuple[str | None, str] | None]


class Conversing(Embedding, Reading):
    def new_id(self) -> str:
        """For a run in this workspace, which its first `turn` starts."""
        self._checked(self.workspace)
        return new_run_id()

    def has_run(self, run: str) -> bool:
        return run.isalnum() and self._ledger.runs(run, limit=1) == [run]

    def turn(
        self, run: str, words: str | None, attached: Sequence[Attachment] = ()
    ) -> "Stream[None]":
        """With no words, the run carries on from where it stopped."""

        def act(nava: Self) -> Summary:
            if nava.has_run(run):
                return nava._resume(run, words, attached)
            return nava._run(words or "", plan=False, run=run, attached=attached)

        return self._streamed(act, None)

    def texts(self, run: str) -> Texts:
        """It gives a changed file's masked text before and after, or None if that is not text.

        Before a file was added, that is None. After it was removed, it is empty.
        """
        with self._reading_content():
            masker = self._masker_of(self.state(run))
        read, content = masked_reader(self._ledger.content, masker), self._ledger.content

        def both(change: Change) -> tuple[str | None, str] | None:
            entries = [entry for entry in (change.before, change.after) if entry]
            with self._reading_content():
                if not all(is_a("file", each) and content.has(each.content) for each in entries):
                    return None
                found = [read(change.path, entry) for entry in entries]
            texts = [data.decode(errors="replace") for data in found if data is not None]
            if len(texts) < len(entries):
                return None
            return texts[0] if change.before else None, texts[-1] if change.after else ""

        return both
