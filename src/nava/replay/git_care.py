"""Undo inside .git: never delete an object, and move a ref only from where NAVA left it."""

from nava.domain import git
from nava.domain.files import Change, Spans, split
from nava.domain.ports import Workspace


class Repositories:
    def __init__(self, spans: Spans, workspace: Workspace) -> None:
        self._spans = spans
        self.in_use: set[str] = set()  # Someone has built on what is to be reversed.
        for path, series in spans.items():
            repository = git.repository_of(path)
            # `git status` rewrites the index, which is no sign of use.
            if repository is None or split(path)[1] == "index" or git.is_object(path):
                continue
            made = path == repository and self._made(repository)
            added_to = made and not all(below in spans for below in workspace.below(repository))
            moved = workspace.entry(path) not in (series[0].before, series[-1].after)
            if added_to or moved or len(series) > 1:
                self.in_use.add(repository)

    def allow(self, back: Change, repository: str) -> bool:
        last = self._spans[back.path][-1]
        if repository in self.in_use:
            return back.before is None and last.after is None
        if self._made(repository):
            return True
        return back.before == last.after and not (git.is_object(back.path) and back.after is None)

    def _made(self, repository: str) -> bool:
        return repository in self._spans and self._spans[repository][0].before is None
