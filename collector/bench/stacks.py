#!/usr/bin/env python3
"""How many stacks reach their thread's entry point, from the collector and from perf, sampling together."""

import re
import time
from collections.abc import Iterable
from pathlib import Path

import harness

# Judged by names, and alike for all three. The C library's own first frames count, since frame pointers
# cannot lead past them. Needs its symbols (Debian: libc6-dbg).
ENTRY = re.compile(
    r"(_*clone3?|__GI___clone3?|start_thread|__libc_start_(call_)?main.*|_start"
    r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go)(\.abi0)?)"
)


def percent_whole(stacks: Iterable[tuple[list[str], int]]) -> str:
    """Takes function names, outermost first, with their samples."""
    counted = [(any(map(ENTRY.fullmatch, names[:2])), samples) for names, samples in stacks]
    total = sum(samples for _, samples in counted)
    return f"{100 * sum(samples for whole, samples in counted if whole) / total:.1f}% of {total}"


def collected(path: Path) -> Iterable[tuple[list[str], int]]:
    return (([frame.name for frame in frames], samples) for frames, samples in harness.collected(path))


def recorded(path: Path) -> Iterable[tuple[list[str], int]]:
    script = harness.run("perf", "script", "--no-inline", "--max-stack", "4096", "-F", "tid,ip,sym", "-i", path)
    for sample in script.strip().split("\n\n"):
        yield [line.split(None, 1)[-1] for line in reversed(sample.splitlines()[1:])], 1


def main() -> None:
    parser = harness.options(__doc__, seconds=15)
    parser.add_argument("workloads", nargs="*", default=harness.WORKLOADS)
    arguments = parser.parse_args()
    print("| Workload | Collector | `perf record -g` | `--call-graph dwarf` |\n| --- | --- | --- | --- |")
    for name in arguments.workloads:
        with harness.scratch() as folder, harness.workload(name, folder) as pids:
            options = f"--native-only --event cpu-clock --output ours --pid {harness.listed(pids)}"
            ours = [arguments.collector, *options.split()]
            with (
                harness.running(ours, folder),
                harness.running(harness.perf_record("fp", pids, "fp"), folder),
                harness.running(harness.perf_record("dwarf", pids, "dwarf"), folder),
            ):
                time.sleep(arguments.seconds)
            results = [collected(folder / "ours"), recorded(folder / "fp"), recorded(folder / "dwarf")]
            print(f"| {name} | {' | '.join(map(percent_whole, results))} |", flush=True)


if __name__ == "__main__":
    main()
