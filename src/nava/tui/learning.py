"""What /skills, /reflect and /patch do."""

from typing import TYPE_CHECKING

from nava.domain.errors import NavaError, UsageError
from nava.domain.patches import Patch
from nava.domain.ports import Answer
from nava.tui.browser import Item
from nava.wording import skills
from nava.wording.text import Line, person

if TYPE_CHECKING:
    from nava.app import Nava
    from nava.tui.workbench import Workbench

MOST_PATCHES = 50


# Skills


async def tend_skills(
    bench: "Workbench", action: str | None, name: str | None, *, yes: bool, trusted: bool
) -> list[Line]:
    """Only what has been on the screen is approved, whatever the folder holds by then."""
    session, folder = bench.session, bench.session.folder
    if action in (None, "list"):
        found = await session.ask(lambda nava: nava.skills().all(), workspace=folder)
        return list(skills.skill_lines(found, "/"))
    if name is None:
        raise UsageError(f"Say which, as in: /skills {action} NAME")
    if action == "promote":
        if not (run := session.run):
            raise UsageError("No run is open. /runs lists them.")
        path = await session.do("Drafting", lambda n: n.skills().promote(run, name, person()))
        return [skills.drafted(path, name, "/")]
    if action == "revoke":
        await session.ask(lambda nava: nava.skills().revoke(name, person()), workspace=folder)
        return [Line(f"The skill {name} is withheld.")]
    if yes and (seen := session.reviewed.pop((f"skill in {folder}", name), None)):
        skill = await session.ask(
            lambda nava: nava.skills().approve(seen, person(), trusted=trusted), workspace=folder
        )
        ready = [Line("A new run has it: /new", "dim")] * (skill.state == "approved")
        return [*skills.skill_lines([skill], "/"), *ready]
    review = await session.ask(lambda nava: nava.skills().review(name), workspace=folder)
    session.reviewed[f"skill in {folder}", name] = review
    again = f"/skills approve {name}{' --trusted' * trusted} --yes"
    return [*skills.review_lines(review), Line(f"To approve exactly this: {again}", "yellow")]


# Patches


async def reflect(bench: "Workbench", run: str) -> None:
    """Its runs are not on the screen, so what would ask is refused."""
    refuse = Answer(approved=False, by="the workbench")
    summary, patch = await bench.session.do(
        "Reflecting", lambda nava: nava.reflect(run), approver=lambda _: refuse
    )
    if patch:
        await review(bench, patch.id)
        bench.report([skills.patch_line(patch), *skills.next_steps(patch, "/")])
    else:
        done = summary.status == "done"
        ending = Line(skills.NOTHING_PROPOSED if done else skills.UNFINISHED, "dim")
        bench.report([Line(summary.answer or summary.reason), ending])


async def review(bench: "Workbench", name: str | None) -> None:
    def read(nava: "Nava") -> tuple[list[Item], str]:
        desk = nava.patches()
        named = [desk.get(name)] if name else []
        patches = {patch.id: patch for patch in (*desk.all()[:MOST_PATCHES], *named)}
        return [_patch(nava, each) for each in patches.values()], named[0].id if named else ""

    items, chosen = await bench.session.ask(read, workspace=bench.session.folder)
    if not items:
        bench.report([Line(skills.no_patches("/"), "dim")])
        return
    bench.frame.patches.fill(items, chosen)
    bench.action_view("patches")


def _patch(nava: "Nava", patch: Patch) -> Item:
    try:
        lines = list(skills.patch_lines(patch, nava.patches().differences(patch)))
    except NavaError as error:
        lines = [Line(str(error), "red")]
    return Item(patch.id, skills.patch_line(patch), lines)


async def tend_patches(bench: "Workbench", action: str | None, name: str | None) -> None:
    """A patch is merged only from the review, while its diff is on the screen."""
    session, shown = bench.session, bench.frame.patches.main
    in_view = bench.frame.shown == "patches" and shown.items[shown.cursor].name == name
    if action == "merge" and name and in_view:
        patch = await session.do("Merging", lambda nava: nava.patches().merge(name, person()))
    elif action == "reject" and name:
        patch = await session.ask(
            lambda nava: nava.patches().reject(name, person()), workspace=session.folder
        )
    else:
        await review(bench, name)
        return
    if in_view:
        await review(bench, patch.id)
    bench.report(list(skills.next_steps(patch, "/")) or [skills.patch_line(patch)])
