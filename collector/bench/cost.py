#!/usr/bin/env python3
"""The CPU time of the collector, and of perf record, perf script and inferno, on one running workload."""

import os
import resource
import time

import harness

WARM_UP_SECONDS = 20


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(name: str, collector: str, seconds: int) -> str:
    with harness.scratch() as folder, harness.workload(name, folder) as pids:
        ours = [*harness.uploading(collector, folder), "--event", "cpu-clock", "--pid", harness.listed(pids)]
        start = harness.cpu_seconds(pids)
        with harness.running(ours, folder) as process:
            time.sleep(WARM_UP_SECONDS)
            own_warm, warm = harness.own_seconds(process.pid), harness.cpu_seconds(pids)
            time.sleep(seconds - WARM_UP_SECONDS)
            own, end = harness.own_seconds(process.pid), harness.cpu_seconds(pids)
            memory = harness.anonymous_megabytes(process.pid)
        overall, settled = own / (end - start), (own - own_warm) / (end - warm)

        before, start = children_seconds(), harness.cpu_seconds(pids)
        with harness.running(harness.perf_record("dwarf", pids, "data"), folder):
            time.sleep(seconds)
        profiled = harness.cpu_seconds(pids) - start
        # Without --no-inline, perf runs addr2line for every frame and takes many times longer.
        harness.run("sh", "-c", "perf script --no-inline -i data | inferno-collapse-perf > folded", folder=folder)
        assert os.path.getsize(folder / "folded") > 0, "the pipeline gave no stacks"
        theirs = (children_seconds() - before) / profiled
    figures = f"{settled:.2%} | {overall:.2%} | {theirs:.2%} | 1/{theirs / overall:.1f} | {memory:.0f} MB"
    return f"| {name} | {(end - warm) / (seconds - WARM_UP_SECONDS):.1f} | {figures} |"


def main() -> None:
    parser = harness.options(__doc__, seconds=80)
    parser.add_argument("workloads", nargs="*", default=["c", "postgres", "churn"])
    arguments = parser.parse_args()
    print("| Workload | Cores | Collector, settled | With its start | perf and inferno | Ratio | Memory |")
    print("| --- " * 7 + "|")
    for name in arguments.workloads:
        print(compare(name, arguments.collector, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
