"""Time appending to the ledger and verifying it, beside Microsoft's governance toolkit."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from contenders import Job
from environments import PEERS, peer_python
from report import Results, Sample, Target, render
from rounds import conditions, measure, parser_for, positive
from trial import MB, run_metered, run_nava
from workload import expect

EVENTS, BATCH = 1_000_000, 100
NAMES = ["nava", "toolkit"]


def run_trial(who: str, scratch: Path, batch: int, events: int) -> Sample:
    python = sys.executable if who == "nava" else str(peer_python("governance-toolkit"))
    with tempfile.TemporaryDirectory(prefix="nava-bench-", dir=scratch) as folder:
        job = Job("", events, Path(folder), Path(folder))
        job.state.mkdir()

        def timed(action: str) -> tuple[float, int]:
            arguments = (PEERS / "run_ledgers.py", who, action, job.state, events, batch)
            process = run_metered([python, *map(str, arguments)], job)
            return float(process.printed.split()[-1]), process.peak_bytes

        append_s, _ = timed("append")
        if who == "nava":
            process = run_nava(job, "audit", "verify")
            expect("events verified", events + 1, json.loads(process.printed)["events"])
            verify_s, peak_bytes = process.seconds, process.peak_bytes
        else:
            verify_s, peak_bytes = timed("verify")
        return {"append_s": append_s, "verify_s": verify_s, "verify_mb": peak_bytes / MB}


def compare(scratch: Path, rounds: int, events: int, batch: int = BATCH) -> Results:
    trials = {who: partial(run_trial, who, scratch, batch) for who in NAMES}
    return measure(trials, [events], rounds, warm_up_steps=10)


def targets(n: int) -> list[Target]:
    return [
        Target("Append in batches: 4x the toolkit", n, "append_s", ("toolkit",), 4),
        Target(f"Verify {n:,} events: 4x the toolkit", n, "verify_s", ("toolkit",), 4),
        Target("Verify: under 150 MB", n, "verify_mb", (), 150, is_speedup=False),
    ]


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--events", type=positive, default=EVENTS, help="how many")
    parser.add_argument("--batch", type=positive, default=BATCH, help="events in each append")
    options = parser.parse_args()
    results = compare(options.scratch, options.rounds, n := options.events, options.batch)
    columns = [("Append, s", "append_s"), ("Verify, s", "verify_s"), ("Verify, MB", "verify_mb")]
    print(conditions(options.rounds), end="\n\n")
    print(render(results, NAMES, [(title, n, figure) for title, figure in columns], targets(n)))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
