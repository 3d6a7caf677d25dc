import os
import random
import shutil
from contextlib import closing, contextmanager, suppress

import pytest

from nava.adapters.workspace.local import WATCH_FROM_PATHS, LocalWorkspace
from nava.adapters.workspace.zones import Zones
from nava.domain.files import native, portable
from nava.domain.settings import Snapshots


@contextmanager
def captured(rig, **limits):
    with rig.ledger() as ledger:
        workspace = LocalWorkspace(
            rig.workspace, ledger.content, Snapshots(**limits), Zones([], [], []), print
        )
        with closing(workspace):
            workspace.captured()
            yield workspace


def disturb(root, chance):
    def anywhere():
        return root.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))

    here, there = anywhere(), anywhere()
    with suppress(OSError):
        chance.choice(
            [
                lambda: here.mkdir(parents=True),
                lambda: here.write_text(str(chance.random())[:4]),
                lambda: here.write_text(str(chance.random())[:4]),
                lambda: here.rename(there),
                here.unlink,
                lambda: shutil.rmtree(here),
                lambda: here.symlink_to(chance.choice("abc")),
                lambda: here.chmod(chance.choice([0o700, 0o755])),
            ]
        )()


@pytest.mark.parametrize("padding", [0, WATCH_FROM_PATHS], ids=["scanned", "watched"])
@pytest.mark.parametrize("seed", range(4))
def test_a_look_misses_nothing_and_its_changes_lead_back(rig, padding, seed):
    rig.put({f"pad/{n}": "" for n in range(padding)})
    chance = random.Random(seed)
    with captured(rig) as workspace:
        for _ in range(25):
            before = rig.tree(skip=["pad"])
            for _ in range(chance.randint(1, 12)):
                disturb(rig.workspace, chance)
            after, changes = rig.tree(skip=["pad"]), workspace.look()
            differing = {path for path in before | after if before.get(path) != after.get(path)}
            assert {change.path for change in changes} == differing
            workspace.apply([change.reversed() for change in changes])
            assert rig.tree(skip=["pad"]) == before
            workspace.apply(changes)
            assert workspace.look() == []


def test_an_edit_that_keeps_size_and_time_is_seen(rig):
    rig.put({"a": "one"})
    info = (rig.workspace / "a").stat()
    with captured(rig) as workspace:
        rig.put({"a": "two"})
        os.utime(rig.workspace / "a", ns=(info.st_atime_ns, info.st_mtime_ns))
        assert [change.path for change in workspace.look()] == ["a"]


def test_a_journal_that_overflows_loses_nothing(rig):
    rig.put({f"pad/{n}": "" for n in range(WATCH_FROM_PATHS)})
    with captured(rig) as workspace:
        workspace.look()
        for n in range(40_000):
            os.utime(rig.workspace / f"pad/{n % 2}")
        rig.put({"late": "1"})
        assert [change.path for change in workspace.look()] == ["late"]


def test_a_full_store_leaves_the_largest_files_uncovered(rig):
    chance = random.Random(0)
    rig.put({"a": chance.randbytes(3 << 20), "b": chance.randbytes(2 << 20), "c": "small"})
    with captured(rig, max_store_mb=4) as workspace:
        assert workspace.unrestorable() == ["a"]


def test_many_uncovered_files_are_given_as_their_folder(rig):
    rig.put({f"app/cache/{n}/{m}": "x" * 2000 for n in range(20) for m in range(2)} | {"app/a": ""})
    with captured(rig, max_file_mb=0.001) as workspace:
        assert workspace.unrestorable() == ["app/cache"]


def test_any_file_name_can_be_recorded():
    name = os.fsdecode(b"caf\xe9 \xc3\xa9 \\xe9")
    assert native(portable(name).encode().decode()) == name
