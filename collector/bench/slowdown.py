#!/usr/bin/env python3
"""What a program pays for being sampled: the interrupt, the copy of its stack, BPF, and the caches that those spoil.

Two copies of a program take turns on one CPU, so both meet the same noise. One is sampled, at 50 times the usual
rate. Each counts its work, and the figure is the difference in work for each CPU second, scaled down to 99 Hz.
"""

import math
import os
import statistics
import subprocess
import time
from pathlib import Path

import harness

HERTZ = 4950
# 40 calls deep.
PROGRAM = """
import select, time
def descend(depth):
    if depth:
        return descend(depth - 1)
    input()
    rounds, start = 0, time.process_time()
    while not select.select([0], [], [], 0)[0]:
        sum(i * i for i in range(20_000))
        rounds += 1
    print(rounds / (time.process_time() - start))
descend(40)
"""


def one_pair(collector: list[str], folder: Path, seconds: int, sampled: int) -> float:
    # The kernel copies a stack only as far as it goes, so the worst case needs a full 64 KiB above it.
    environment = {"PADDING": "x" * 65536, "PYTHONHASHSEED": "0"}
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    # With addresses left to chance, two copies differ by more than sampling costs.
    words = [*pinned, "setarch", "--addr-no-randomize", "/usr/bin/python3", "-c", PROGRAM]
    copies = [subprocess.Popen(words, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in "ab"]
    with harness.running([*collector, "--pid", str(copies[sampled].pid)], folder):
        time.sleep(0.5)
        for copy in copies:
            assert copy.stdin
            os.write(copy.stdin.fileno(), b"\n")
        time.sleep(seconds)
        speeds = [float(copy.communicate()[0]) for copy in copies]
    return (1 - speeds[sampled] / speeds[1 - sampled]) * 99 / HERTZ


def main() -> None:
    parser = harness.options(__doc__, seconds=1)
    parser.add_argument("--pairs", type=int, default=40)
    arguments = parser.parse_args()
    print("| Sampled | Slower by | 95% interval |\n| --- | --- | --- |")
    for title, flags in [("Native stacks only", ["--native-only"]), ("With Python's frames", [])]:
        collector = [arguments.collector, "--event", "cpu-clock", "--frequency", str(HERTZ), "-o", "out", *flags]
        with harness.scratch() as folder:
            shares = [one_pair(collector, folder, arguments.seconds, pair % 2) for pair in range(arguments.pairs)]
        mean, margin = statistics.mean(shares), 2 * statistics.stdev(shares) / math.sqrt(len(shares))
        print(f"| {title} | {mean:.2%} | {mean - margin:.2%} to {mean + margin:.2%} |", flush=True)


if __name__ == "__main__":
    main()
