"""What becomes of a patch: review, merge, and the probe at the next start."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from nava.adapters.settings_files import Choices
from nava.app import patch_checks, rewordings
from nava.app.opening import new_run_id
from nava.app.own_calls import OwnRun
from nava.domain import events as e
from nava.domain.errors import Erased, NavaError, UsageError
from nava.domain.files import EVALS, Entry, listed, native, portable
from nava.domain.labels import INTERNAL
from nava.domain.patches import Patch
from nava.domain.ports import ContentStore
from nava.domain.roles import DEFAULT_ROLE
from nava.domain.secrets import Masker, mask_file
from nava.domain.skills import Difference, Version, text_of
from nava.projections.pins import patches
from nava.projections.run import fold
from nava.tools.placing import FilePlace

if TYPE_CHECKING:
    from nava.app.facade import Nava

IN_PLACE: tuple[e.PatchState, ...] = ("on probation", "merged")
PROBE, AUTOMATIC = "the probe", "reflection.auto_merge"


class PatchDesk:
    def __init__(self, nava: "Nava") -> None:
        self._nava = nava

    # Reading

    def all(self) -> list[Patch]:
        """This workspace's, the last to have changed its state first."""
        return self._of(self._nava.workspace, *get_args(e.PatchState))

    def get(self, patch: str) -> Patch:
        """By its id, a unique prefix of it, or `latest` in this workspace."""
        if patch == "latest":
            if not (known := self._ids(self._nava.workspace, *get_args(e.PatchState))):
                raise UsageError("There are no patches here. To get one: nava reflect RUN")
            patch = known[0]
        records, found = list(self._nava._ledger.records(self._nava.resolve(patch))), None
        run = fold(records)
        for _, _, _, time, event in records:
            if isinstance(event, e.PatchProposed):
                passed = all(check.passed for check in event.checks)
                found = Patch(run.id, "ready" if passed else "failed", time, run.answer, event)
            elif found and isinstance(event, e.PatchMoved):
                found = found._replace(state=event.state, merge=event.merge, reason=event.reason)
        if found is None:
            raise UsageError(
                f"Run {run.id} made no patch. `nava patch list` shows those there are."
            )
        if found.state in IN_PLACE and not self._is_written(found.merge):
            return found._replace(state="ready")
        if found.state == "rolled back" and self._is_written(found.merge):  # A person redid it.
            return found._replace(state="merged")
        return found

    def differences(self, patch: Patch) -> list[Difference]:
        nava = self._nava
        masker = self._masker(patch, Path(native(patch.proposed.workspace)))

        def version(path: str, entry: Entry | None) -> Version | None:
            if entry is None or entry.kind != "file":
                return entry and Version(entry)
            return Version(entry, text_of(mask_file(masker, self.bytes_of(entry), path)[0]))

        with nava._reading_content():
            changes = patch.proposed.changes
            return [Difference(p, version(p, old), version(p, new)) for p, old, new in changes]

    def bytes_of(self, entry: Entry) -> bytes:
        if not self._content.has(entry.content):
            raise NavaError("`nava gc` has freed this patch's files. Reflect on the run again.")
        return self._content.get(entry.content)

    # Deciding

    def merge(self, patch: str, by: str) -> Patch:
        """With no person in `by`, it is refused if it has a mark or a rule would ask."""
        nava = self._nava
        with self._held(patch) as found:
            proposed, root = found.proposed, Path(native(found.proposed.workspace))
            if found.state != "ready":
                how = "has failed its checks" if found.state == "failed" else f"is {found.state}"
                raise UsageError(f"Patch {found.id} {how}, so it cannot be merged.")
            if proposed.label != INTERNAL and not by:
                kind = "untrusted" if proposed.label.untrusted else proposed.label.level
                raise NavaError(f"It comes of {kind} content, so only a person can merge it.")
            data = {path: self.bytes_of(after) for path, _, after in proposed.changes if after}
            with self.inspector(nava._checked(root), _choices(found)) as here:
                settings, config = here._settings(root), here._choices.config
            scope = patch_checks.scope(proposed.changes, root, settings, config, self._content)
            if not scope.passed:
                raise NavaError(f"Patch {found.id} cannot be merged any more. {scope.detail}")
            data |= self._for_the_evals(found, root)
            over = {path: before.content for path, before, _ in proposed.changes if before}
            run, sources = new_run_id(), [found.id, proposed.about]
            # First, so that no crash leaves it unprobed. It counts once the run has written.
            self._move(found, "on probation", by or AUTOMATIC, run)
            own = OwnRun(nava, f"Merge patch {found.id}", proposed.label, sources, run)
            try:
                own.place(root, FilePlace.of(data, over), by)
            except NavaError:
                self._move(found, "ready", by or AUTOMATIC)
                raise
        return self.get(found.id)

    def reject(self, patch: str, by: str) -> Patch:
        with self._held(patch) as found:
            if found.state in IN_PLACE:
                raise UsageError(
                    f"Patch {found.id} is merged. To take it back: nava undo {found.merge}"
                )
            self._move(found, "rejected", by)
        return self.get(found.id)

    # Probation

    def probe(self, root: Path) -> None:
        """Keep what is on probation if the workspace would start. Else roll back, newest first."""
        nava = self._nava
        waiting = [] if nava.killed() else self._ids(root, "on probation")
        kept = []
        for name in waiting:
            with nava._presence.claim(name) as free:
                if not free:  # Another process is merging or probing it.
                    continue
                patch = self.get(name)
                if patch.state == "on probation" and (problem := self._problem(patch, root)):
                    self._roll_back(patch, problem)
                elif patch.state == "on probation":
                    kept.append(patch)
                elif patch.state == "ready":
                    self._move(patch, "ready", PROBE)
        for patch in reversed(kept):  # So that they stay in order.
            self._move(patch, "merged", PROBE, patch.merge)

    def _problem(self, patch: Patch, root: Path) -> str:
        with self._nava._reading_content(), self.inspector(root, _choices(patch)) as here:
            check = patch_checks.loads(here, patch.proposed.changes)
            if check.passed:
                check = patch_checks.evals_hold(here)
        return "" if check.passed else check.detail

    def _roll_back(self, patch: Patch, problem: str) -> None:
        try:
            in_the_way = [each.path for each in self._nava.undo(patch.merge).conflicts]
            obstacle = f"{listed(in_the_way)} has changed since." if in_the_way else ""
        except NavaError as error:
            obstacle = str(error)
        self._move(patch, "merged" if obstacle else "rolled back", PROBE, patch.merge, problem)
        what = f"It cannot be rolled back: {obstacle}" if obstacle else "It was rolled back."
        way = f"nava undo {patch.merge} --force" if obstacle else f"nava redo {patch.merge}"
        self._nava._observer.notice(
            f"The first start after patch {patch.id} failed its probe: {problem}\n"
            f"{what} To {'take it back' if obstacle else 'have it'} all the same: {way}"
        )

    @contextmanager
    def inspector(self, root: Path, choices: Choices) -> Iterator["Nava"]:
        """For reading a folder as a start there would, with no notices."""
        with self._nava._scout() as scout:
            scout.workspace, scout._choices, scout._role = root, choices, DEFAULT_ROLE
            yield scout

    # Plumbing

    @property
    def _content(self) -> ContentStore:
        return self._nava._ledger.content

    def _for_the_evals(self, patch: Patch, root: Path) -> dict[str, bytes]:
        if not any((root / EVALS).glob("*.jsonl")):
            return {}
        masker, notes = self._masker(patch, root), patch_checks.notes_file(root)
        found = rewordings.made_by(patch.proposed.changes, notes, self.bytes_of, masker.mask)
        return rewordings.as_file(patch, list(found))

    def _masker(self, patch: Patch, root: Path) -> Masker:
        state = self._nava.state(patch.id)
        return self._nava._masker(root, state.settings, state)

    def _ids(self, root: Path, *states: e.PatchState) -> list[str]:
        return patches(self._nava._ledger.recorder, portable(root.as_posix()), *states)

    def _of(self, root: Path, *states: e.PatchState) -> list[Patch]:
        return list(map(self.get, self._ids(root, *states)))

    def _is_written(self, merge: str) -> bool:
        """Not if the run was refused, cut short or undone."""
        with suppress(Erased):
            return self._nava.has_run(merge) and bool(self._nava.state(merge).history.head)
        return True

    @contextmanager
    def _held(self, patch: str) -> Iterator[Patch]:
        name = self.get(patch).id
        with self._nava._presence.claim(name) as free:
            if not free:
                raise NavaError(f"Another process is at work on patch {name}.")
            yield self.get(name)

    def _move(
        self, patch: Patch, state: e.PatchState, by: str, merge: str = "", reason: str = ""
    ) -> None:
        self._nava._record(e.PatchMoved(state=state, by=by, merge=merge, reason=reason), patch.id)


def _choices(patch: Patch) -> Choices:
    """Those that it was checked under, so that a slip in a flag rolls nothing back."""
    config = Path(native(patch.proposed.config)) if patch.proposed.config else None
    if config and not config.exists():
        return Choices(None, None, {"name": None})
    return Choices(config, patch.proposed.profile or None, {"name": None})
