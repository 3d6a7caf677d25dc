"""A confinement as real paths, for the sandboxes that leave the file system where it is."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from nava.adapters.sandbox import host
from nava.domain.files import native, under, within
from nava.domain.sandbox import Confinement


class Reach(NamedTuple):
    readable: list[str]
    writable: list[str]
    guarded: list[str]  # Read-only, though inside something writable.
    hidden: list[str]
    protected: list[str]
    stand_ins: list[str]


def reach_of(
    confinement: Confinement, root: Path, readable: Sequence[str], protected: Sequence[str]
) -> Reach:
    def absolute(paths: Iterable[str]) -> list[str]:
        return [os.path.normpath(root / native(path)) for path in paths]

    def real(paths: Iterable[str]) -> list[str]:
        return sorted({os.path.realpath(path) for path in paths if os.path.exists(path)})

    hidden, read_only, opened = (real(filter(is_real, absolute(p))) for p in confinement[:3])
    workspace = os.path.realpath(root)
    writable = opened if workspace in read_only else [workspace, *opened]
    certificates = real(host.certificates()) if confinement.hosts else []
    return Reach(
        topmost([*readable, *certificates, workspace, *read_only]),
        writable,
        [path for path in read_only if under(path, writable) and path not in opened],
        hidden,
        real(absolute(protected)),
        real(absolute(confinement.stand_ins)),
    )


def is_real(path: str) -> bool:
    """A rule would follow a link, and so guard or open its target."""
    return os.path.exists(path) and not os.path.islink(path)


def topmost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not kept or not within(path, kept[-1]):
            kept.append(path)
    return kept
