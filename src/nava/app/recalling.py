"""Projects, and each one's memory as a run or a person searches it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.embeddings import LocalEmbedder
from nava.domain.errors import Erased
from nava.domain.events import RunStarted
from nava.domain.files import content_name, portable
from nava.domain.memory import Claiming, Fact, Hit, is_run
from nava.domain.progress import Report
from nava.domain.rules import Rules
from nava.domain.settings import Settings
from nava.ledger.ledger import Ledger
from nava.projections.memories import Memories

if TYPE_CHECKING:
    from nava.projections.search import Search

FOLDER = "memory"


def project_of(root: Path, memories: Memories) -> str:
    """That of the nearest folder that has joined one or is a repository, or else its own."""
    joined = memories.latest("member")
    for folder in (root, *root.parents):
        if (name := portable(folder.as_posix())) in joined:
            return joined[name]
        if folder != Path.home() and (folder / ".git").exists():
            return name
    return portable(root.as_posix())


class ProjectMemory:
    """It opens nothing until it is searched."""

    def __init__(
        self, ledger: Ledger, home: Path, project: str, model: str, report: Report, claim: Claiming
    ) -> None:
        self._claim = claim
        self._ledger, self._project, self._report = ledger, project, report
        self._path = home / FOLDER / f"{content_name(project.encode())[:16]}.db"
        self._embedder = LocalEmbedder(model, may_download=False) if model else None
        self._index: Search | None = None
        self._began: dict[str, Settings] = {}

    @property
    def index(self) -> "Search":
        from nava.projections.search import Search  # SQLAlchemy is slow to import.

        self._index = self._index or Search(
            self._ledger, self._project, self._path, self._report, self._claim
        )
        return self._index

    def search(self, query: str, limit: int, keep: Callable[[Hit], bool]) -> list[Hit]:
        return self.index.search(query, limit, keep, self._embedder)

    def facts(self) -> list[Fact]:
        return Memories(self._ledger.recorder).facts()

    def predates(self, stream: str, rules: Rules) -> bool:
        if not (is_run(stream) and rules.restricts("read")):
            return False
        return rules.closes_more_than(self._began_under(stream))

    def _began_under(self, run: str) -> Settings:
        """A fork knows what its origin knew. An erased run is taken to have had no rules."""
        if run not in self._began:
            self._began[run] = Settings()
            with suppress(Erased):
                started = next(iter(self._ledger.records(run))).event
                if isinstance(started, RunStarted):
                    origin = started.forked_from
                    self._began[run] = self._began_under(origin.run) if origin else started.settings
        return self._began[run]

    def close(self) -> None:
        if self._index:
            self._index.close()
