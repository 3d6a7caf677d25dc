"""Append receipts to a log, or verify it: `run_ledgers.py WHO ACTION FOLDER EVENTS BATCH`.

It prints the seconds that the work took, less imports.
"""

import sys
import time
from pathlib import Path

RUN_EVENTS = 1000


def output(number: int) -> str:
    return f"Created src/module_{number}.py ({number % 4096} bytes)."


def nava(action: str, folder: Path, events: int, batch: int) -> float:
    from nava.app.opening import KERNEL_TABLES
    from nava.domain.events import CallFinished
    from nava.ledger.ledger import Ledger

    start, ledger = time.perf_counter(), Ledger(folder, KERNEL_TABLES)
    for first in range(0, events, batch):
        numbers = range(first, min(first + batch, events))
        receipts = [CallFinished(step=n, outcome="done", output=output(n)) for n in numbers]
        ledger.append(f"{first // RUN_EVENTS:012x}", "main", receipts)
    ledger.close()
    return time.perf_counter() - start


def toolkit(action: str, folder: Path, events: int, batch: int) -> float:
    from agentmesh.governance.audit import AuditEntry
    from agentmesh.governance.audit_backends import FileAuditSink

    def entry(number: int) -> AuditEntry:
        data = {"step": number, "output": output(number)}
        return AuditEntry(event_type="call.finished", agent_did="main", action="call", data=data)

    sink = FileAuditSink(folder / "audit.jsonl", bytes(32))
    start = time.perf_counter()
    if action == "verify" and not sink.verify_integrity()[0]:
        sys.exit("The log does not verify.")
    for first in range(0, events if action == "append" else 0, batch):
        sink.write_batch([entry(number) for number in range(first, min(first + batch, events))])
    return time.perf_counter() - start


if __name__ == "__main__":
    who, action, folder, events, batch = sys.argv[1:]
    print({"nava": nava, "toolkit": toolkit}[who](action, Path(folder), int(events), int(batch)))
