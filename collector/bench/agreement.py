#!/usr/bin/env python3
"""The self shares of the ten costliest functions, beside those from the runtime's usual profiler, on the same run.

Each sample counts for its innermost function of the runtime. Samples that have none are left out.
"""

import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import harness
import real_programs

HERTZ = 499
SAMPLING = ("--event", "cpu-clock", "--frequency", str(HERTZ), "--output", "ours")


def ours(folder: Path, endings: str, key: Callable[[harness.Frame], str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for frames, samples in harness.collected(folder / "ours"):
        found = [frame for frame in frames if re.search(endings, frame.file)]
        if found:
            counts[key(found[-1])] += samples
    return counts


def folded(path: Path, pattern: str, key: Callable[[re.Match[str]], str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in path.read_text().splitlines():
        stack, samples = line.rsplit(" ", 1)
        found = [match for frame in stack.split(";") if (match := re.fullmatch(pattern, frame))]
        if found:
            counts[key(found[-1])] += int(samples)
    return counts


def with_py_spy(collector: str, folder: Path, seconds: int) -> tuple[Counter[str], Counter[str]]:
    py_spy = real_programs.from_pip("py-spy", "py-spy==0.4.1")
    # py-spy counts a thread that waits for a CPU as running, so the server gets one to itself.
    *others, last = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others)
    with real_programs.workload("python", folder, ("taskset", "--cpu-list", str(last))) as pids:
        with harness.running([collector, *SAMPLING, "--pid", str(pids[-1])], folder):
            options = f"--pid {pids[-1]} --rate {HERTZ} --duration {seconds} --format raw --output theirs"
            harness.run(py_spy, "record", *options.split(), folder=folder)
    os.sched_setaffinity(0, [*others, last])
    theirs = folded(folder / "theirs", r"(\S+) \((?:.*/)?(.*\.py):\d+\)", lambda match: f"{match[2]} {match[1]}")
    return ours(folder, r"\.py$", lambda frame: f"{Path(frame.file).name} {frame.name.split('.')[-1]}"), theirs


def with_async_profiler(collector: str, folder: Path, seconds: int) -> tuple[Counter[str], Counter[str]]:
    agent = next(real_programs.from_maven("tools.profiler:async-profiler:4.1").glob("linux-x64/*.so"))
    flag = f"-agentpath:{agent}=start,event=cpu,interval={10**9 // HERTZ},collapsed,file=theirs"
    with real_programs.workload("java", folder, (collector, *SAMPLING, "--"), (flag,)):
        time.sleep(seconds)
    theirs = folded(folder / "theirs", r"(\w+/[\w/$]+)\.([\w$<>]+)", lambda match: match[0].replace("/", "."))
    return ours(folder, r"\.java$", lambda frame: frame.name), theirs


def with_cpu_prof(collector: str, folder: Path, seconds: int) -> tuple[Counter[str], Counter[str]]:
    flags = ("--cpu-prof", "--cpu-prof-name=theirs", f"--cpu-prof-interval={10**6 // HERTZ}")
    with real_programs.workload("node", folder, (collector, *SAMPLING, "--"), flags):
        time.sleep(seconds)
    profile = json.loads((folder / "theirs").read_text())
    nodes = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    sampled = (nodes[sample] for sample in profile["samples"])
    theirs = Counter(f"line {it['lineNumber'] + 1}" for it in sampled if it["url"].endswith("typescript.js"))
    # Node has the collection of garbage under no function.
    counts: Counter[str] = Counter()
    for frames, samples in harness.collected(folder / "ours"):
        found = [frame for frame in frames if re.search(r"js$|^node:", frame.file) or frame.name == "[gc]"]
        if found and found[-1].file.endswith("typescript.js"):
            counts[f"line {found[-1].start_line}"] += samples
    return counts, theirs


PEERS = {"py-spy": with_py_spy, "async-profiler": with_async_profiler, "cpu-prof": with_cpu_prof}


def main() -> None:
    parser = harness.options(__doc__, seconds=30)
    parser.add_argument("peers", nargs="*", default=list(PEERS))
    arguments = parser.parse_args()
    for peer in arguments.peers:
        with harness.scratch() as folder:
            sides = PEERS[peer](arguments.collector, folder, arguments.seconds)
        print(f"\n| Function | Collector, of {sides[0].total()} | {peer}, of {sides[1].total()} |\n| --- | --- | --- |")
        costliest = dict.fromkeys(name for side in sides for name, _ in side.most_common(10))
        shares = {name: [100 * side[name] / side.total() for side in sides] for name in costliest}
        for name, (own, other) in shares.items():
            print(f"| {name} | {own:.1f}% | {other:.1f}% |")
        print(f"\nThe largest difference is {max(abs(own - other) for own, other in shares.values()):.1f} points.")


if __name__ == "__main__":
    main()
