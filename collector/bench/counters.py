#!/usr/bin/env python3
"""What counting adds to the collector's own CPU time, and to each context switch and page fault. Run it as root."""

import contextlib
import itertools
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import harness

ROUNDS = 9
SWITCHES = 100_000
FAULTS = 100_000
WARM_UP_SECONDS = 4
IDLE_SERVICES = 300


@contextlib.contextmanager
def collecting(collector: str, counters: str, folder: Path, pattern: str, *more: str) -> Iterator[int]:
    """On the whole host, where every service's counts come from marks. It ignores all other programs."""
    rules = folder / "rules.toml"
    rules.write_text(f"[[rule]]\nmatch = {{ executable = '{pattern}' }}\n[[rule]]\nignore = true\n")
    options = ["--event", "cpu-clock", "--counters", counters, "--config", str(rules), "--output", "out"]
    with harness.running([collector, *options, *more], folder) as process:
        time.sleep(0.3)
        yield process.pid


def own_cost(collector: str, seconds: int) -> Iterator[str]:
    with harness.scratch() as folder, harness.workload("postgres", folder):
        for counters in ["off", "default"]:
            with collecting(collector, counters, folder, "/usr/lib/postgresql/.*") as pid:
                time.sleep(WARM_UP_SECONDS)
                before = [harness.own_seconds(pid), *host_totals()]
                time.sleep(seconds)
                own, busy, switches = (
                    b - a for a, b in zip(before, [harness.own_seconds(pid), *host_totals()], strict=True)
                )
                memory, descriptors = harness.anonymous_megabytes(pid), len(os.listdir(f"/proc/{pid}/fd"))
            yield (
                f"--counters {counters}: {own / busy:.3%} of the host's CPU time, {memory:.1f} MB,"
                f" {descriptors} descriptors, at {switches / busy:.0f} context switches a CPU second"
            )


def idle_cost(collector: str, seconds: int) -> Iterator[str]:
    """Of services that wake once in each window, for too short a time to be sampled often."""
    for services in [0, IDLE_SERVICES]:
        with harness.scratch() as folder, contextlib.ExitStack() as programs:
            program = harness.compile_c("ticking", folder)
            for number in range(services):
                words = ["env", f"FLAMEKEEP_SERVICE=idle-{number}", program, "3600", "1000", "1"]
                process = subprocess.Popen(words, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
                programs.callback(process.wait)
                programs.callback(process.kill)
            with collecting(collector, "default", folder, f"{folder}/.*", "--interval", "1s") as pid:
                time.sleep(WARM_UP_SECONDS)
                own, size = harness.own_seconds(pid), (folder / "out").stat().st_size
                time.sleep(seconds)
                own, size = harness.own_seconds(pid) - own, (folder / "out").stat().st_size - size
        yield f"{services} nearly idle services: {size / seconds:.0f} bytes and {own / seconds * 1e3:.1f} ms a window"


def host_totals() -> tuple[float, float]:
    """Busy seconds, and context switches."""
    lines = {words[0]: words[1:] for words in map(str.split, Path("/proc/stat").read_text().splitlines())}
    return sum(int(lines["cpu"][field]) for field in (0, 1, 2, 5, 6)) / harness.TICKS, int(lines["ctxt"][0])


def added_cost(collector: str) -> Iterator[str]:
    with harness.scratch() as folder:
        program = harness.compile_c("counted", folder)
        pipe = ["perf", "bench", "sched", "pipe", "--loop", str(SWITCHES // 2)]

        def timed(words: list[str], events: int) -> Callable[[str], float]:
            def nanoseconds(counters: str) -> float:
                with collecting(collector, counters, folder, f"{folder}/.*"):
                    start = time.perf_counter()
                    harness.run("taskset", "--cpu-list", "0", *words, folder=folder)
                    return (time.perf_counter() - start) * 1e9 / events

            return nanoseconds

        for name, measure in [
            ("context switch", timed(pipe, SWITCHES)),
            ("page fault", timed([program, str(FAULTS), "0", "0", "0"], FAULTS)),
        ]:
            pairs = [(measure("off"), measure("default")) for _ in range(ROUNDS)]
            low, median, high = statistics.quantiles(on - off for off, on in pairs)
            plain = statistics.median(off for off, _ in pairs)
            yield f"A {name} of {plain:.0f} ns takes {median:.0f} ns more (quartiles {low:.0f}, {high:.0f})"


def main() -> None:
    arguments = harness.options(__doc__, seconds=30).parse_args()
    collector, seconds = arguments.collector, arguments.seconds
    for line in itertools.chain(own_cost(collector, seconds), idle_cost(collector, seconds), added_cost(collector)):
        print(line)


if __name__ == "__main__":
    main()
