"""One log on PostgreSQL: steps a second by the number of writers, and 100 slow runs on workers.

It starts its own servers on loopback, so it needs PostgreSQL's programs and `temporal` on PATH.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from statistics import median

import workload
from replies import encode_reply
from report import cell, table

from nava import Nava, Observer
from nava.ledger.recorder import open_recorder

sys.path.append(str(Path(__file__).parent.parent))
from tests import servers

WARM_UP_RUNS = 2
SETTINGS = {
    "model": {"name": "compat:bench", "context_window": 10_000_000},
    "budget": {"max_tokens": 10**9},
}


def serve_model(steps: int, delay_s: float, ports: multiprocessing.Queue) -> None:
    """For any number of runs at once. A request's tool results say how far its run has got."""
    calls = [step.call for step in workload.script(steps)]
    replies = [encode_reply(turn, call).streamed for turn, call in enumerate([*calls, None])]

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            while line := await reader.readline():
                if line.lower().startswith(b"content-length:"):
                    length = int(line.split(b":")[1])
                elif line == b"\r\n":
                    body = await reader.readexactly(length)
                    await asyncio.sleep(delay_s)
                    writer.write(replies[body.count(b'"tool_call_id"')])

    async def main() -> None:
        server = await asyncio.start_server(answer, "127.0.0.1", backlog=1024)
        ports.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(main())


class Cluster:
    """A new ledger, a model, and homes that each have their own key."""

    def __init__(self, parts: ExitStack, url: str, queue: str, steps: int, delay_s: float) -> None:
        self.base = Path(parts.enter_context(tempfile.TemporaryDirectory(prefix="nava-bench-")))
        ports = multiprocessing.Queue()
        model = multiprocessing.Process(target=serve_model, args=(steps, delay_s, ports))
        model.start()
        parts.callback(model.kill)
        address = {"base_url": f"http://127.0.0.1:{ports.get()}/v1"}
        self.settings = SETTINGS | {"model": SETTINGS["model"] | address}
        self.settings |= {"ledger": {"url": url}, "queue": {"address": queue}}
        self.first = self.home("first")

    def home(self, name: str) -> Path:
        (home := self.base / name).mkdir()
        (home / "nava.yaml").write_text(json.dumps(self.settings))
        with Nava(home=home) as new:
            key = new.verifier_key()
        if name != "first":
            with Nava(home=self.first) as first:
                first.ledger().admit(key, name, "benchmark")
        return home

    def check(self, runs: int, steps: int) -> None:
        with Nava(home=self.first) as nava:
            workload.expect("faults", (), nava.verify().faults)
            found = [(run.status, run.steps) for run in nava.runs()]
            workload.expect("runs", [("done", steps)] * runs, found)


def write(home: Path, folders: list[Path], barrier: threading.Barrier) -> None:
    with Nava(home=home) as lasting:
        lasting.verifier_key()  # It keeps the process's connections open, as a worker does.
        for number, folder in enumerate(folders):
            with Nava(folder, home=home) as nava:
                if number == WARM_UP_RUNS:
                    barrier.wait()
                nava.run(workload.OBJECTIVE)
        barrier.wait()


def steps_a_second(url: str, writers: int, runs: int, steps: int) -> float:
    """Each writer is a process that makes `runs` runs, one after another."""
    with ExitStack() as parts:
        cluster, barrier = Cluster(parts, url, "", steps, 0), multiprocessing.Barrier(writers + 1)
        processes = []
        for n in range(writers):
            folders = [cluster.base / f"files-{n}-{run}" for run in range(WARM_UP_RUNS + runs)]
            for folder in folders:
                workload.lay_out(folder, workload.script(steps))
            given = (cluster.home(f"writer-{n}"), folders, barrier)
            processes.append(multiprocessing.Process(target=write, args=given))
        for process in processes:
            process.start()
        barrier.wait(120)
        began = time.perf_counter()
        barrier.wait(600)
        took_s = time.perf_counter() - began
        for process in processes:
            process.join()
        cluster.check((WARM_UP_RUNS + runs) * writers, steps)
    return writers * runs * steps / took_s


def one_log(url: str, runs: int, steps: int) -> tuple[float, float]:
    """With one writer: the ms that a commit takes, and the KB that a step adds to the database."""
    size = "SELECT pg_database_size(current_database())"
    with ExitStack() as parts:
        cluster, spent_s = Cluster(parts, url, "", steps, 0), []
        recorder = parts.enter_context(closing(open_recorder(cluster.first, url)))
        [(before,)], write = recorder.query(size), recorder.write

        def timed(*work: object) -> object:
            began, result = time.perf_counter(), write(*work)
            spent_s.append(time.perf_counter() - began)
            return result

        recorder.write = timed
        for run in range(runs):
            workload.lay_out(folder := cluster.base / str(run), workload.script(steps))
            with Nava(folder, home=cluster.first) as nava:
                nava.run(workload.OBJECTIVE)
        return median(spent_s) * 1000, (recorder.query(size)[0][0] - before) / runs / steps / 1024


def share_of_ideal(url: str, queue: str, runs: int, steps: int, workers: int) -> float:
    """From the moment that the queue is opened to the last run's end, against the model's time."""
    with ExitStack() as parts:
        cluster = Cluster(parts, url, queue, steps, 1)
        workload.lay_out(folder := cluster.base / "files", workload.script(steps))
        nava = parts.enter_context(Nava(folder, home=cluster.first, observer=Observer()))
        nava.kill("benchmark")  # Workers then hold what they are given.
        for n in range(workers):
            command = [sys.executable, "-m", "nava", "worker", f"--max-runs={runs // workers}"]
            env = os.environ | {"NAVA_HOME": str(cluster.home(f"worker-{n}"))}
            worker = parts.enter_context(
                subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)
            )
            parts.callback(worker.terminate)
        queued = [nava.queue().submit(workload.OBJECTIVE).run_id for _ in range(runs)]
        began = time.time()
        nava.kill("benchmark", clear=True)
        time.sleep(steps)
        while any(map(nava.is_live, queued)):
            time.sleep(1)
        ended = max(datetime.fromisoformat(record.time).timestamp() for record, _ in nava.log())
        cluster.check(runs, steps)
    return (steps + 1) / (ended - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["writers", "workers"])
    parser.add_argument("--steps", type=int, default=50, help="in each run")
    options = parser.parse_args()
    multiprocessing.set_start_method("spawn")
    with closing(servers.Postgres()) as postgres:
        if options.only != "workers":
            rates: dict[int, list[float]] = {writers: [] for writers in (1, 2, 4, 8)}
            for _ in range(options.rounds):
                for writers, found in rates.items():
                    found.append(steps_a_second(postgres.database(), writers, 12, options.steps))
            print(
                table(["Writers", "Steps a second"], ([str(n), cell(r)] for n, r in rates.items()))
            )
            totals = list(map(median, rates.values()))
            print(f"\nThe total never falls: {'met' if totals == sorted(totals) else 'missed'}")
            commit_ms, step_kb = one_log(postgres.database(), 20, options.steps)
            print(f"\nA commit takes {commit_ms:.2f} ms, and a step adds {step_kb:.1f} KB.")
        if options.only != "writers":
            with closing(servers.Temporal()) as temporal:
                share = share_of_ideal(postgres.database(), temporal.address, 100, options.steps, 4)
            verdict = "met" if share >= 0.8 else "missed"
            print(f"\n100 runs at 1 s a reply reach {share:.0%} of the ideal: {verdict}")


if __name__ == "__main__":
    main()
