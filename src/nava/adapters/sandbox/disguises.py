"""Other bytes in a file's place, shown so that git in the sandbox never commits them.

An untracked file is ignored. For a tracked one, a clean filter gives what the index already holds.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from nava.adapters.sandbox import git_view
from nava.adapters.sandbox.git_view import PER_COMMAND
from nava.domain.files import within

NOTICE = b"[This file is hidden from commands.]\n"
_USED = "/dev/shm/.nava-filtered"  # Each command has a /dev of its own.
_CLEAN = f"""\
for shown in {PER_COMMAND}/shown/*; do
  [ "$1" -ef "$shown" ] || continue
  : > {_USED}
  git cat-file blob ":0:$1" 2>/dev/null && exit
  echo "$1 is masked in the sandbox, so it cannot be added." >&2
  exit 1
done
exec cat
"""
# Git takes a file whose size is not the recorded one as changed, without asking the filter. So
# the index gets the disguise's size before a command that names git, and no size at all after one
# that used the filter. Entries that the user told git not to look at (no H) are left alone.
_AROUND = """\
sizes() {{
  git -C "$1" --literal-pathspecs ls-files -zv $list -- "${{@:2}}" | sed -zn 's/^H //p' |
    git -C "$1" -c core.hooksPath=/dev/null update-index -z $update
}} </dev/null >/dev/null 2>&1
each() {{ local list=$1 update=$2; {calls}; }}
{before}
"$@"; code=$?
[ -e {used} ] && each --stage --index-info
exit $code
"""
# In the environment, these outrank a repository's own settings.
_SETTINGS = {
    "core.attributesFile": f"{PER_COMMAND}/attributes",
    "filter.nava.clean": f"/bin/sh {PER_COMMAND}/clean %f",
    "filter.nava.smudge": "cat",
    "filter.nava.required": "true",
}
_ENV = {"GIT_CONFIG_COUNT": str(len(_SETTINGS))} | {
    f"GIT_CONFIG_{part}_{number}": text
    for number, setting in enumerate(_SETTINGS.items())
    for part, text in zip(("KEY", "VALUE"), setting, strict=True)
}


class Disguise(NamedTuple):
    files: dict[str, str]  # What to show at each path. A masked file that is not here is shut.
    arguments: list[str]
    env: dict[str, str]
    repositories: dict[str, list[str]]  # The names of the files that are shown, in each.

    def around(self, command: str, argv: list[str]) -> list[str]:
        """For `git status` and `git stash`. What gets committed does not depend on this."""
        if not (self.repositories and argv[0].endswith("bash")):
            return argv
        calls = (shlex.join(["sizes", top, *names]) for top, names in self.repositories.items())
        before = 'each "" --stdin' if re.search(r"\bgit\b", command) else ""
        script = _AROUND.format(calls="; ".join(calls), before=before, used=_USED)
        return [argv[0], "-c", script, "nava", *argv]


class Disguises:
    def __init__(self, root: Path, scratch: Path, seen_as: str) -> None:
        self._root, self._scratch, self._seen = root, scratch, seen_as
        self._tracked = cache(lambda top, names: git_view.tracked(root, top, names))
        self._filtered = cache(lambda top, names, _: git_view.filtered(root, top, names))
        self._written = cache(self._write)

    def of(self, masks: Sequence[str], stand_ins: Mapping[str, bytes]) -> Disguise:
        """Paths are as the command sees them."""
        by_repository: dict[Path, dict[str, str]] = {}
        for path in (*masks, *stand_ins):
            if within(path, self._seen) and os.path.isfile(real := self._real(path)):
                top = self._repository(real)
                by_repository.setdefault(top, {})[str(real.relative_to(top))] = path
        if not by_repository and not stand_ins:
            return Disguise({}, [], {}, {})
        shown, repositories = dict(stand_ins), {}
        for top, paths in by_repository.items():
            if not os.path.exists(top / ".git"):
                continue
            tracked = self._tracked(top, tuple(paths))
            shown = {paths[name]: NOTICE for name in tracked} | shown
            for name in self._beyond_the_filter(top, [n for n in paths if paths[n] in shown]):
                del shown[paths[name]]  # Shut, so that git fails on it.
            if names := [name for name in tracked if paths[name] in shown]:
                repositories[str(self._seen / top.relative_to(self._root))] = names
        contents = tuple((data, self._real(path).stat().st_mode) for path, data in shown.items())
        folder = self._written(contents, tuple(n for each in by_repository.values() for n in each))
        files = {path: f"{folder}/shown/{number}" for number, path in enumerate(shown)}
        return Disguise(files, ["--ro-bind", folder, PER_COMMAND], _ENV, repositories)

    def _real(self, path: str) -> Path:
        inside = within(path, self._seen)
        return self._root / Path(path).relative_to(self._seen) if inside else Path(path)

    def _repository(self, file: Path) -> Path:
        """With none, the workspace, since the command may make it one."""
        return next(f for f in file.parents if f == self._root or os.path.exists(f / ".git"))

    def _beyond_the_filter(self, top: Path, names: Sequence[str]) -> set[str]:
        if not names:
            return set()
        sources = {top / f / ".gitattributes" for name in names for f in Path(name).parents}
        versions = set()
        for source in (*sources, top / ".git/info/attributes"):
            with suppress(OSError):
                versions.add((source, source.stat().st_ctime_ns))
        return self._filtered(top, tuple(names), frozenset(versions))

    @cached_property
    def _ignores(self) -> bytes:
        return git_view.users_ignores(self._root)

    def _write(self, contents: Sequence[tuple[bytes, int]], names: Sequence[str]) -> str:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        (folder / "shown").mkdir()
        for number, (data, mode) in enumerate(contents):
            (file := folder / "shown" / str(number)).write_bytes(data)
            file.chmod(0o600 | mode & 0o177)  # Git would commit a change of the executable bit.
        ignores, attributes = [self._ignores], []
        for name in map(os.fsencode, names):
            ignores.append(b"/" + re.sub(rb"[\r\n]", b"?", re.sub(rb"[\\*?[ ]", rb"\\\g<0>", name)))
            # This may match other files too, which the filter passes through.
            attributes.append(re.sub(rb"[^\w.-]", b"?", os.path.basename(name)) + b" filter=nava")
        (folder / "ignore").write_bytes(b"\n".join(ignores))
        (folder / "attributes").write_bytes(b"\n".join(attributes))
        (folder / "config").write_text(f"[core]\nexcludesfile = {PER_COMMAND}/ignore\n")
        (folder / "clean").write_text(_CLEAN)
        return str(folder)
