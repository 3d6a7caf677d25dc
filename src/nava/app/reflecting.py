"""Reflection: an agent's run in a copy of the workspace, and the checks on what it changed."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters.workspace.local import MB
from nava.agents.learning import account, reflection_brief
from nava.app import copies, patch_checks, rewordings
from nava.app.own_calls import OwnRun
from nava.domain import events as e
from nava.domain.conversation import clipped
from nava.domain.errors import NavaError, UsageError
from nava.domain.files import NOTES, SKILL_FOLDERS, Change, is_a, native, net, portable, split
from nava.domain.patches import Reflected
from nava.domain.policy import Limits
from nava.domain.roles import DEFAULT_ROLE
from nava.domain.rules import Rules
from nava.domain.settings import Settings
from nava.projections.episodes import label_of
from nava.projections.run import RunState
from nava.tools.shell import Shell

if TYPE_CHECKING:
    from nava.app.facade import Nava

TOOLS = ("file_read", "file_list", "file_search", "file_write", "file_edit")
_NOT_OURS = re.compile(r"(^|/)(\.|node_modules/|site-packages/|vendor/)|\*")
SHOWN_CHARS = 1500  # Of a failed test's output.


def reflect(nava: "Nava", run: str) -> Reflected:
    nava._close_dead_runs()
    if (about := nava.state(run)).status == "running":
        raise UsageError(f"Run {about.id} has not ended. Reflect on it afterwards.")
    root = nava._root_of(about)
    nava._end_probation(root)
    now = nava._settings(root)
    # What the run was kept from stays closed, and its model is cleared for what it read.
    own = {"budget": now.budget} | ({"model": now.model} if about.started.guest else {})
    settings = nava._settings(root, nava._still_granted(about).model_copy(update=own))
    settings = nava._with_models(root, settings)
    nava._model(root, settings.model).close()  # Refuse a bad one before anything is copied.
    with nava._reading_content(), copies.scratch(nava.home) as folder:
        copy = copies.place_for(root, folder)
        places = _fill(nava, copy, root, settings) + patch_checks.prompt_files(root, now)
        made = _propose(nava, about, copy, settings, places)
        found = net(made.own_changes()) if made.status == "done" else []
        if not (changes := tuple(c for c in found if c.before or not is_a("folder", c.after))):
            return Reflected(made.summary(), None)
        label, (config, profile, *_) = label_of(made), nava._choices
        checks = [patch_checks.scope(changes, root, now, config, nava._ledger.content)]
        for check in _checks(nava, made, about.id, changes, root, now) if checks[0].passed else ():
            checks.append(check)
            if not check.passed:
                break
        proposed = e.PatchProposed(
            workspace=portable(root.as_posix()),
            about=about.id,
            changes=changes,
            label=label,
            checks=tuple(checks),
            config=portable(str(config.absolute())) if config else "",
            profile=profile or "",
        )
        nava._record(proposed, made.id)
    desk = nava.patches()
    if now.reflection.auto_merge and (patch := desk.get(made.id)).state == "ready":
        try:
            desk.merge(patch.id, by="")
        except NavaError as error:
            nava._observer.notice(f"The patch waits for you. {error}")
    return Reflected(made.summary(), desk.get(made.id))


def _fill(nava: "Nava", copy: Path, root: Path, settings: Settings) -> list[str]:
    """Gives the skills' folders and the notes."""
    here, there = (Rules(settings, DEFAULT_ROLE, portable(p.as_posix())) for p in (root, copy))
    places, numbers = dict.fromkeys((*SKILL_FOLDERS, NOTES, patch_checks.notes_file(root))), count()
    shut = {*nava._protected, copy.as_posix()}

    def wanted(relative: str, size: int) -> bool:
        nava._indexing("Copying the workspace", next(numbers), None)
        if f"{root.as_posix()}/{(path := portable(relative)).rstrip('/')}" in shut:
            return False
        # A rule with an absolute path would not hold in the copy.
        if here.closed(path) > there.closed(path) or here.label_of(path) != there.label_of(path):
            return False
        if split(path)[1] == NOTES and not _NOT_OURS.search(path):
            places[path] = None
        return size <= settings.snapshots.max_file_mb * MB

    copies.fill(copy, root, wanted)
    return list(places)


def _propose(
    nava: "Nava", about: RunState, copy: Path, settings: Settings, places: Sequence[str]
) -> RunState:
    root = Path(native(about.started.workspace))
    limits = Limits(tools=TOOLS, write=tuple(places), hosts=(), secrets=())
    settings = settings.model_copy(update={"ceiling": (*settings.ceiling, limits)})
    masker, objective = nava._masker(root, settings, about), f"Reflect on run {about.id}."
    started = nava._describe_run("", copy, settings, DEFAULT_ROLE, masker, label=label_of(about))
    brief = reflection_brief(places)
    own = {"objective": objective, "project": about.project, "brief": brief, "aside": True}
    started = nava._as_recorded(started.model_copy(update=own), masker)
    with nava._ready_staff(root, settings) as staff, nava._begun(started) as journal:
        journal.stage(e.Recalled(sources=(about.id,)))
        journal.stage(e.AgentTold(text=account(about, settings.model.context_window, masker.mask)))
        nava._drive(journal, staff, masker)
        return journal.state


def _checks(
    nava: "Nava",
    made: RunState,
    about: str,
    changes: Sequence[Change],
    root: Path,
    settings: Settings,
) -> Iterator[e.PatchCheck]:
    copy, desk = Path(native(made.started.workspace)), nava.patches()
    with desk.inspector(copy, nava._choices) as there:
        yield patch_checks.loads(there, changes, patch_checks.prompt_files(root, settings))
        proposed = rewordings.made_by(changes, patch_checks.notes_file(copy), desk.bytes_of)
        yield patch_checks.evals_hold(there, list(proposed))
    tests, timeout_s = settings.reflection.tests, settings.reflection.timeout_s
    if not tests:
        yield e.PatchCheck("The tests pass", True, "none are set in reflection.tests")
        return
    calls = [Shell.parsed({"command": each, "timeout_s": timeout_s}) for each in tests]
    own = OwnRun(nava, f"Test patch {made.id}", label_of(made), [made.id, about])
    last = own.call(copy, settings, calls, seen_as=root)[-1]
    nava._record(e.Recalled(sources=(last.run,)), made.id)  # The check quotes its output.
    output = last.receipt.output[-SHOWN_CHARS:] if last.receipt else ""
    passed, detail = last.outcome == "done", f"run {last.run}"
    if not passed:
        detail += f": {clipped(last.effects.command, 200)}\n{output}"
    yield e.PatchCheck("The tests pass", passed, detail)
