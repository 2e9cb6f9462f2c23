#!/usr/bin/env python3
"""Real programs of each runtime: how many stacks are whole and named, and what the collector takes. It needs root."""

import contextlib
import time
from pathlib import Path

import harness
import real_programs

WARM_UP_SECONDS = 30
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


def measure(names: list[str], collector: str, seconds: int) -> str:
    with harness.scratch() as folder, contextlib.ExitStack() as stack:
        pids = [pid for name in names for pid in stack.enter_context(real_programs.workload(name, folder))]
        words = [collector, "--event", "cpu-clock", "--output", "out", "--pid", harness.listed(pids)]
        with harness.running(words, folder) as process:

            def used() -> tuple[float, float, float]:
                return harness.own_seconds(process.pid), harness.bpf_seconds(process.pid), harness.cpu_seconds(pids)

            time.sleep(WARM_UP_SECONDS)
            before = used()
            time.sleep(seconds - WARM_UP_SECONDS)
            own, bpf, profiled = (now - then for now, then in zip(used(), before, strict=True))
            memory = harness.anonymous_megabytes(process.pid) + harness.map_megabytes(process.pid)
        whole, named, named_leaf, samples = quality(folder / "out")
    cost = f"{(own + bpf) / profiled:.2%} | {bpf / profiled:.2%} | {memory:.0f} MB"
    return f"| {'+'.join(names)} | {samples} | {whole:.1%} | {named:.1%} | {named_leaf:.1%} | {cost} |"


def main() -> None:
    parser = harness.options(__doc__, seconds=70)
    everything = [*real_programs.NAMES, "+".join(real_programs.NAMES)]
    parser.add_argument("workloads", nargs="*", default=everything, help="join several with +, to run them at once")
    arguments = parser.parse_args()
    print("| Workload | Samples | Whole | Runtime's frames named | Leaf named | CPU, settled | In BPF | Memory |")
    print("| --- " * 8 + "|")
    with harness.timing_bpf():
        for names in arguments.workloads:
            print(measure(names.split("+"), arguments.collector, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
