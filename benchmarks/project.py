"""A small project, and a scripted model's work on it that looks like a real run's."""

import json
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from workload import ANSWER, texts

FILES = 40
SHELL_SHARE = 0.05

Call = dict[str, Any]


def call(tool: str, **arguments: object) -> Call:
    return {"tool": tool, "arguments": arguments}


def lay_out(root: Path) -> None:
    (root / "src").mkdir(parents=True, exist_ok=True)
    for number in range(FILES):
        (root / f"src/part{number}.py").write_text(texts()[number])


def work(steps: int, seed: int) -> list[Call]:
    """Reads, rewrites, edits, searches and commands. No two writes have the same content."""
    rng = random.Random(seed)

    def calls() -> Iterator[Call]:
        while True:
            path, mark = f"src/part{rng.randrange(FILES)}.py", f"# Mark {rng.getrandbits(48):x}"
            yield call("file_read", path=path)
            yield call("file_write", path=path, content=f"{mark}\n{rng.choice(texts())}")
            if rng.random() < 0.5:
                yield call("file_edit", path=path, old=mark, new=f"{mark}, checked")
            if rng.random() < 0.2:
                yield call("file_search", pattern=mark)
            if rng.random() < 3 * SHELL_SHARE:
                yield call("shell", command=f"echo '{mark}' >> {path} && wc -l {path}")

    return list(islice(calls(), steps))


def write_settings(folder: Path, calls: list[Call], *, turns: int = 1) -> Path:
    """A settings file whose model makes these calls and answers. Later turns only answer."""
    script, settings = folder / "replies.yaml", folder / "settings.yaml"
    script.write_text(json.dumps([*calls, *[ANSWER] * turns]))
    budget = {"max_steps": len(calls) + 10, "max_seconds": 3600}
    settings.write_text(json.dumps({"model": {"name": f"script:{script}"}, "budget": budget}))
    return settings
