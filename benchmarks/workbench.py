"""Time the workbench on a terminal: its first paint, and its answer to keys on a long run."""

import json
import os
import re
import select
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

from contenders import NAVA
from report import Sample, Target, render
from rounds import conditions, measure, parser_for, positive
from workload import RunFailed, expect

SIZE = 40, 140
GAP_S = 0.05  # Between an answer and the next key.
PATIENCE_S = 300
LETTERS = "βγδζθλξπφψ"  # Nothing else on the screen has them.
PAGE_UP, UP, CTRL_O, CTRL_T, CTRL_G, CTRL_S, CTRL_Q = "\x1b[5~", "\x1b[A", *"\x0f\x14\x07\x13\x11"
ESCAPES = re.compile(r"\x1b\[[^A-Za-z]*[A-Za-z]")


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.began, self.finished = time.perf_counter(), False

    def _read(self, timeout_s: float) -> str:
        if not select.select([self._descriptor], [], [], max(timeout_s, 0))[0]:
            return ""
        text = ESCAPES.sub("", os.read(self._descriptor, 1 << 20).decode(errors="ignore"))
        self.finished |= "✓ done" in text
        return text

    def until(self, marker: str) -> float:
        """The time at which it is written."""
        seen, deadline = "", time.perf_counter() + PATIENCE_S
        while marker not in seen:
            if time.perf_counter() > deadline:
                raise RunFailed(f"{marker!r} never came. The last was: {seen[-500:]}")
            seen = seen[-500:] + self._read(1)
        return time.perf_counter()

    def quit(self, process: subprocess.Popen[bytes]) -> None:
        os.write(self._descriptor, CTRL_Q.encode())
        deadline = time.perf_counter() + PATIENCE_S
        while process.poll() is None and time.perf_counter() < deadline:
            self._read(GAP_S)
        expect("the workbench's exit code", 0, process.returncode)

    def key(self, key: str, marker: str) -> float:
        """The ms until the screen shows its effect."""
        rested = time.perf_counter() + GAP_S
        while (start := time.perf_counter()) < rested:
            self._read(rested - start)
        os.write(self._descriptor, key.encode())
        return 1000 * (self.until(marker) - start)


@contextmanager
def workbench(home: Path, workspace: Path, *arguments: str) -> Iterator[Terminal]:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, SIZE)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home.parent), "NAVA_HOME": str(home)}
    terminal = Terminal(ours)
    with subprocess.Popen(
        [NAVA.program(), *arguments],
        cwd=workspace,
        env=environment | {"TERM": "xterm-256color", "LANG": "C.UTF-8"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ) as process:
        try:
            yield terminal
            terminal.quit(process)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def set_up(base: Path, steps: int) -> None:
    def reply(number: int) -> object:
        arguments = {"path": f"file{number // 2}.py"}
        if not number % 2:
            arguments["content"] = "".join(f"value_{n} = {number * n}\n" for n in range(60))
        call = {"tool": "file_read" if number % 2 else "file_write", "arguments": arguments}
        return {"text": f"Now **part {number}**, in `{arguments['path']}`.", "calls": [call]}

    for name in ("workspace", "nava"):
        (base / name).mkdir()
    (base / "replies.yaml").write_text(json.dumps([*map(reply, range(steps)), "All written."]))
    settings = {"model": {"name": f"script:{base / 'replies.yaml'}"}}
    budget = {"budget": {"max_steps": steps + 1}}
    (base / "nava" / "nava.yaml").write_text(json.dumps(settings | budget))


def tour(terminal: Terminal, steps: int) -> Iterator[float]:
    for letter in LETTERS * 2:
        yield terminal.key("\b" + letter, letter)
    for key in [PAGE_UP] * 20 + [CTRL_O] * 2:
        yield terminal.key(key, "file_")
    yield terminal.key(CTRL_T, "Decision")
    for step in range(steps - 1, max(steps - 31, 0), -1):
        yield terminal.key(UP, f"Step {step} ")
    for _ in range(min(steps // SIZE[0] - 2, 10)):
        yield terminal.key(PAGE_UP, "Decision")
    for key, marker in [(CTRL_G, "at work"), (CTRL_S, "cached"), (CTRL_T, "Decision")] * 5:
        yield terminal.key(key, marker)


def spread(name: str, times_ms: list[float]) -> Sample:
    p95 = quantiles(times_ms * 2, n=20, method="inclusive")[-1]
    return {name: median(times_ms), f"{name}_p95": p95, f"{name}_max": max(times_ms)}


def run_trial(scratch: Path, steps: int) -> Sample:
    with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder:
        set_up(base := Path(folder), steps)
        with workbench(*(places := (base / "nava", base / "workspace"))) as terminal:
            sample = {"paint_s": terminal.until("Timeline") - terminal.began}
            terminal.key("Write them all\r", "file_write")
            letters, busy = cycle(LETTERS), []
            while not (busy and terminal.finished):
                busy.append(terminal.key("\b" + (letter := next(letters)), letter))
        expect("files written", (steps + 1) // 2, len(list((base / "workspace").iterdir())))
        with workbench(*places, "chat", "--continue", "latest") as terminal:
            sample["open_s"] = terminal.until("All written.") - terminal.began
            return sample | spread("busy", busy) | spread("key", list(tour(terminal, steps)))


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=positive, default=5000, help="in the run")
    options = parser.parse_args()
    results = measure(
        {"nava": partial(run_trial, options.scratch)}, [n := options.steps], options.rounds
    )
    columns = {"paint_s": "First paint, s", "open_s": "The run on screen, s"}
    for name, what in (("key", "A key"), ("busy", "A key during the run")):
        columns |= {name: f"{what}, ms", f"{name}_p95": "95%", f"{name}_max": "slowest"}
    bounds = {
        "First paint within 1 s": ("paint_s", 1),
        "95% of keys within 50 ms": ("key_p95", 50),
        "And during the run": ("busy_p95", 50),
    }
    targets = [
        Target(title, n, figure, (), most, False) for title, (figure, most) in bounds.items()
    ]
    print(conditions(options.rounds), end="\n\n")
    print(render(results, ["nava"], [(name, n, key) for key, name in columns.items()], targets))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
