"""What a patch may touch, and what must hold once it is in place."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nava.adapters import skill_files
from nava.adapters.role_files import MAX_BYTES, read_prompt
from nava.adapters.workspace.zones import obeyed_paths
from nava.app.rewordings import Rewording
from nava.domain.built_in_roles import role_names
from nava.domain.errors import NavaError, UsageError
from nava.domain.events import PatchCheck
from nava.domain.files import NOTES, Change, Entry, is_a, split, under
from nava.domain.patches import skill_at
from nava.domain.ports import ContentStore
from nava.domain.settings import Settings
from nava.domain.words import counted
from nava.replay.lines import read_up_to

if TYPE_CHECKING:
    from nava.app.facade import Nava

MAX_FILES = 50
FREE_KEYS = ("name", "description", "license", "compatibility")  # No agent takes a right from them.
_KEY_LINE = re.compile(r"^[\w-]+:.*", re.M)  # Some agents read by lines, even within quotes.
_RUN_ON_LOAD = re.compile(r"!`[^`]*`|```![\s\S]*?(?:```|\Z)")  # Claude Code runs these.


def prompt_files(root: Path, settings: Settings) -> list[str]:
    """Those of the roles that are in the workspace."""
    named = (role.prompt_file for role in settings.roles.values() if role.prompt_file)
    return sorted({path for each in named if (path := _inside(root, each))})


def notes_file(root: Path) -> str:
    """AGENTS.md is often a link to another agent's notes."""
    path = _inside(root, NOTES)
    return path if path.endswith(".md") else NOTES


def _inside(root: Path, path: str) -> str:
    real = Path(os.path.realpath(root / path))
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else ""


def scope(
    changes: Sequence[Change],
    root: Path,
    settings: Settings,
    config: Path | None,
    content: ContentStore,
) -> PatchCheck:
    """The agent's own limits see to most of this. A patch is held to it all the same."""
    prompts, obeyed = [*prompt_files(root, settings), notes_file(root)], obeyed_paths(root, config)

    def faults() -> Iterator[str]:
        if len(changes) > MAX_FILES:
            yield f"It changes more than {MAX_FILES} files."
        for path, before, after in changes:
            of_a_skill = skill_at(path) and path.endswith(".md") and "/." not in path
            if not (of_a_skill or path in prompts or split(path)[1] == NOTES):
                yield f"{path} is not a skill's Markdown, a role's prompt or project notes."
            elif under(f"{root.as_posix()}/{path}", obeyed):
                yield f"{path} is obeyed as settings."
            elif not (after and after.kind == "file") or is_a("link", before):
                yield f"{path} is not a plain file."
            elif after.mode & 0o7111 != (before.mode & 0o7111 if before else 0):
                yield f"{path} has another mode."
            else:
                try:
                    yield from _rights(path, _data(before, content), _data(after, content))
                except UsageError as error:
                    yield str(error)

    found = list(faults())
    return PatchCheck("It widens no policy", not found, "\n".join(found))


def _data(entry: Entry | None, content: ContentStore) -> bytes:
    if entry is None:
        return b""
    if entry.kind != "file" or (data := read_up_to(content, entry.content, MAX_BYTES)) is None:
        raise UsageError(f"A file of a patch can have {MAX_BYTES} bytes.")
    return data


def _rights(path: str, before: bytes, after: bytes) -> Iterator[str]:
    (old_head, old_body), (head, body) = (skill_files.parts(Path(path), d) for d in (before, after))
    if set(_RUN_ON_LOAD.findall(head + body)) - set(_RUN_ON_LOAD.findall(old_head + old_body)):
        yield f"{path} has a new command after a !, which other agents run as they load it."
    if head != old_head:
        old, new = (skill_files.keys_of(Path(path), each) for each in (old_head, head))
        moved = (k for k in old | new if (k in old, old.get(k)) != (k in new, new.get(k)))
        lines = set(_KEY_LINE.findall(head)) - set(_KEY_LINE.findall(old_head))
        named = dict.fromkeys([*map(str, moved), *(line.split(":")[0] for line in sorted(lines))])
        if keys := [key for key in named if key not in FREE_KEYS]:
            yield f"{path} changes {', '.join(keys)} in its front matter, which agents may obey."
        elif head.count("---") > 1:  # A laxer reader would end the front matter there.
            yield f"{path} has --- within its front matter."
    elif not head and _opening(body) not in ("", _opening(old_body)):
        yield f"{path} opens with what another agent may take for front matter."


def _opening(body: str) -> str:
    return body if body.lstrip().startswith(("---", "+++")) else ""


def loads(nava: "Nava", changes: Sequence[Change], prompts: Sequence[str] = ()) -> PatchCheck:
    """In the workspace of `nava`, where the patch is in place."""
    root, name = nava.workspace, "Settings, notes, prompts and skills load"
    try:
        settings = nava._settings(root)
        staff = nava._staff(root, settings, skilled=False)
        for role in role_names(settings.roles):
            staff.role(role)
        nava._describe_run("", root, settings, nava._role, nava._masker(root, settings))
        for path in (change.path for change in changes if change.path in prompts):
            read_prompt(str(root / path))
        for folder in {root.joinpath(*c.path.split("/")[:3]) for c in changes if skill_at(c.path)}:
            skill_files.about(folder, skill_files.read_folder(folder.resolve()))
    except (NavaError, OSError) as error:
        return PatchCheck(name, False, str(error).replace(f"{root}/", ""))
    return PatchCheck(name, True)


def evals_hold(nava: "Nava", proposed: Sequence[Rewording] = ()) -> PatchCheck:
    found, names = [], nava.evals()
    for name in names:
        try:
            if divergence := nava.check_eval(name, proposed).divergence:
                found.append(f"{name}: then, {divergence.recorded}; now, {divergence.now}")
        except (NavaError, OSError) as error:
            found.append(str(error).replace(f"{nava.workspace}/", ""))
    detail = "\n".join(found) or (counted(len(names), "eval") if names else "there are none")
    return PatchCheck("The saved evals hold", not found, detail)
