"""The snapshot workload: a large tree, and commands that each change one of its files."""

import os
import random
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workload import SEED, RunFailed, texts

FILES_A_FOLDER = 20
FOLDERS_A_PACKAGE = 50


@dataclass(frozen=True)
class Tree:
    root: Path
    files: int  # Links too.
    size_bytes: int
    git_sees: list[str]  # All but `.git` and nested repositories, which git will not add.


@dataclass(frozen=True)
class Edit:
    path: str
    line: str

    @property
    def command(self) -> str:
        return f"echo {shlex.quote(self.line)} >> {shlex.quote(self.path)}"


def generate(root: Path, files: int) -> None:
    """Each file is its own pair of 2 KB texts, so that no store can keep one for two."""
    pieces = texts()
    for index, pair in enumerate(random.Random(SEED).sample(range(len(pieces) ** 2), files)):
        module = index // FILES_A_FOLDER
        folder = root / f"package{module // FOLDERS_A_PACKAGE}/module{module}"
        folder.mkdir(parents=True, exist_ok=True)
        first, second = divmod(pair, len(pieces))
        (folder / f"file{index}.py").write_text(pieces[first] + pieces[second])


def survey(root: Path) -> Tree:
    """Reads every file, so that the first contender finds the same warm cache as the second."""
    files, size_bytes, git_sees = 0, 0, []
    folders = [(root, True)]
    for folder, is_seen in folders:
        for path in sorted(folder.iterdir()):
            seen = is_seen and path.name != ".git"
            if path.is_dir() and not path.is_symlink():
                folders.append((path, seen and not (path / ".git").exists()))
                continue
            files += 1
            size_bytes += 0 if path.is_symlink() else len(path.read_bytes())
            if seen:
                git_sees.append(str(path.relative_to(root)))
    return Tree(root, files, size_bytes, git_sees)


@contextmanager
def edits_of(tree: Tree, count: int) -> Iterator[list[Edit]]:
    """The same edits for every trial. Their files are put back afterwards."""
    sources = [p for p in tree.git_sees if p.endswith(".py") and not (tree.root / p).is_symlink()]
    if len(sources) < count:
        raise RunFailed(f"expected {count} or more .py files to change, found {len(sources)}")
    paths = random.Random(SEED).sample(sources, count)
    sizes = {path: (tree.root / path).stat().st_size for path in paths}
    try:
        yield [Edit(path, f"# Benchmark edit {number}.") for number, path in enumerate(paths)]
    finally:
        for path, size in sizes.items():
            os.truncate(tree.root / path, size)
