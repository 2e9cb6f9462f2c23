#!/usr/bin/env python3
"""Real programs of each runtime: how many stacks are whole and named, and what the collector takes. It needs root."""

import contextlib
import os
import time
from pathlib import Path

import harness
import real_programs

MEASURED_SECONDS = 40
UNREAD = {"[java]", "[python]", "[javascript]", "[ruby]", "[php]", "[jit]"}


def quality(path: Path) -> tuple[float, float, float, int]:
    """The shares of samples that are whole, have all of the runtime's frames named, and have a named leaf."""
    whole = named = named_leaf = total = 0
    for frames, samples in harness.collected(path):
        names = [frame.name for frame in frames]
        whole += samples * ("[truncated]" not in names)
        named += samples * UNREAD.isdisjoint(names)
        named_leaf += samples * (not frames[-1].is_unnamed)
        total += samples
    return whole / total, named / total, named_leaf / total, total


def measure(names: list[str], collector: str, peer: list[str], seconds: int) -> str:
    with harness.scratch() as folder, contextlib.ExitStack() as stack:
        pids = [pid for name in names for pid in stack.enter_context(real_programs.workload(name, folder))]
        own = [collector, "--event", "cpu-clock", "--output", "out", "--pid", harness.listed(pids)]
        with contextlib.ExitStack() as running:
            profilers = [running.enter_context(harness.running(words, folder)).pid for words in (own, peer) if words]

            def used() -> list[tuple[float, float]]:
                return [(harness.own_seconds(pid), harness.bpf_seconds(pid)) for pid in profilers]

            time.sleep(seconds - MEASURED_SECONDS)
            before, start = used(), harness.cpu_seconds(pids)
            time.sleep(MEASURED_SECONDS)
            profiled = harness.cpu_seconds(pids) - start
            if any(after <= earlier for after, earlier in zip(used(), before, strict=True)):
                raise SystemExit("a profiler has stopped")
            costs = []
            for pid, (cpu, bpf), (cpu_before, bpf_before) in zip(profilers, used(), before, strict=True):
                in_bpf = (bpf - bpf_before) / profiled
                memory = harness.anonymous_megabytes(pid) + harness.map_megabytes(pid)
                costs.append(f"{(cpu - cpu_before) / profiled + in_bpf:.2%} | {in_bpf:.2%} | {memory:.0f} MB")
        whole, named, named_leaf, samples = quality(folder / "out")
    return f"| {'+'.join(names)} | {samples} | {whole:.1%} | {named:.1%} | {named_leaf:.1%} | {' | '.join(costs)} |"


def main() -> None:
    parser = harness.options(__doc__, seconds=200)
    everything = [*real_programs.NAMES, "+".join(real_programs.NAMES)]
    parser.add_argument("workloads", nargs="*", default=everything, help="join several with +, to run them at once")
    parser.add_argument("--peer", default="", help="the command of a profiler that keeps to its own pid namespace")
    arguments = parser.parse_args()
    peer = arguments.peer.split()
    if peer and os.getpid() != 1:
        parser.error("with --peer, start this under `unshare --pid --fork --mount-proc`")
    columns = ["Workload", "Samples", "Whole", "Runtime's frames named", "Leaf named", "CPU", "In BPF", "Memory"]
    columns += ["Peer's CPU", "In BPF", "Memory"] if peer else []
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    with harness.timing_bpf():
        for names in arguments.workloads:
            print(measure(names.split("+"), arguments.collector, peer, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
