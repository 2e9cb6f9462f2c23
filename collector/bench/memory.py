#!/usr/bin/env python3
"""The collector's anonymous memory over a long run with many short processes and ever new binaries."""

import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import harness

PROCESSES = 10_000
RUNTIMES = ["python", "node", "go", "java", "rust"]


def churn(seconds: int) -> None:
    """Every 20th process is a new file with a new service; every 200th is followed by a runtime."""
    folder = Path.cwd()
    runtimes = itertools.cycle([harness.build(name, folder) for name in RUNTIMES])
    original = harness.compile_c("split", folder)
    start = time.monotonic()
    for number in range(PROCESSES):
        if number % 20 == 0:
            os.replace(shutil.copy(original, "next"), "deployed")
        subprocess.run(["./deployed", "12"], env={"FLAMEKEEP_SERVICE": f"job-{number // 20}"}, check=True)
        if number % 200 == 0:
            with harness.running([*next(runtimes), "600"], folder) as process:
                process.wait()
        time.sleep(max(0.0, start + seconds * (number + 1) / PROCESSES - time.monotonic()))


def large_host(collector: str) -> None:
    """Two busy CPUs at 6,336 Hz give as many samples as 128 do at 99."""
    with harness.scratch() as folder, harness.workload("postgres", folder) as pids:
        words = [*harness.uploading(collector, folder), "--frequency", "6336", "--pid", harness.listed(pids)]
        with harness.running(words, folder) as process:
            start, peak = harness.cpu_seconds(pids), 0.0
            for _ in range(600):
                time.sleep(0.1)
                peak = max(peak, harness.anonymous_megabytes(process.pid))
            cores = (harness.cpu_seconds(pids) - start) / 60
    print(f"As many samples as {cores * 64:.0f} busy CPUs give, for a minute: at most {peak:.1f} MB")


def main() -> None:
    parser = harness.options(__doc__, seconds=1800)
    parser.add_argument("--churn", action="store_true", help="be the workload")
    parser.add_argument("--large-host", action="store_true", help="sample Postgres at a very high rate instead")
    arguments = parser.parse_args()
    if arguments.large_host:
        return large_host(arguments.collector)
    if arguments.churn:
        return churn(arguments.seconds)
    readings = []
    with harness.scratch() as folder:
        load = [sys.executable, str(Path(__file__).resolve()), "--churn", "--seconds", str(arguments.seconds)]
        with harness.running([*harness.uploading(arguments.collector, folder), "--", *load], folder) as collector:
            while collector.poll() is None:
                readings.append(harness.anonymous_megabytes(collector.pid))
                time.sleep(1)
    assert collector.returncode == 0, "the workload failed"
    sixths = [readings[len(readings) * part // 6 : len(readings) * (part + 1) // 6] for part in range(6)]
    peaks = ", ".join(f"{max(sixth):.1f}" for sixth in sixths)
    print(f"{PROCESSES} processes in {len(readings)} s. The most MB in each sixth of the run: {peaks}")


if __name__ == "__main__":
    main()
