#!/usr/bin/env python3
"""Records pairs of versions of real programs, with no change or a planted one, and prints their verdicts."""

import argparse
import collections
import contextlib
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import harness
from real_programs import HERE, free_port

# Whether each pair of a program has the planted change.
PAIRS = [False, True, False, False, True, False]
RUNS = 6
# The runs are short.
FREQUENCY = 499


class Program(NamedTuple):
    name: str
    usual: list[str]
    change: str
    changed: list[str]


def batch_programs(folder: Path) -> list[Program]:
    """Each does a fixed amount of work, in under a second."""
    sources = sorted(harness.ROOT.glob("*/src/**/*.rs"))
    text = b"".join(path.read_bytes() for path in sources)
    for name, size in (("text", 20_000_000), ("part", 4_000_000)):
        (folder / name).write_bytes((text * (size // len(text) + 1))[:size])
    python, node = ["/usr/bin/python3", str(HERE / "outline.py")], ["node", str(HERE / "words.cjs"), "text"]
    sort = ["sort", "--parallel=1", "--ignore-case", "part", "part", "part", "part"]
    return [
        Program("gzip", ["gzip", "-6", "-c", "text"], "level 7", ["gzip", "-7", "-c", "text"]),
        Program("sort", sort, "a quarter more input", [*sort, "part"]),
        Program("python", python, "one more pass", [*python, "twice"]),
        Program("node", [*node, "4"], "a quarter more rounds", [*node, "5"]),
    ]


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path, url: str) -> None:
        self.options, self.folder, self.url = options, folder, url
        self.tally: collections.Counter[tuple[bool, str]] = collections.Counter()

    def record(self, service: str, labels: list[str], words: list[str]) -> subprocess.Popen[bytes]:
        spool = self.folder / "-".join(["spool", service, *labels])
        flags = ["--server", self.url, "--service", service, "--spool-dir", str(spool)]
        flags += [f"--frequency={FREQUENCY}", *(f"--label={label}" for label in labels)]
        command = [self.options.collector, *flags, "--", *words]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def judge(self, service: str, change: str | None, *flags: str) -> None:
        sides = ["--base-version", "a", "--target-version", "b", *flags]
        command = [self.options.flamekeep, "compare", "--server", self.url, "-s", service, "--json", *sides]
        answer = json.loads(harness.run(*command))
        self.tally[change is not None, answer["verdict"]] += 1
        print(f"{service}, {change or 'no change'}: {answer['sentence']}", flush=True)

    def runs(self, program: Program) -> None:
        """As a CI job does it: the versions take turns."""
        for number, is_changed in enumerate(PAIRS[: self.options.pairs]):
            service = f"{program.name}-{number}"
            commands = {"a": program.usual, "b": program.changed if is_changed else program.usual}
            for run in range(RUNS):
                for version, words in commands.items():
                    finish(self.record(service, [f"version={version}", f"run={run}"], words))
            self.judge(service, program.change if is_changed else None, "--load", "runs")

    def canaries(self) -> None:
        """Both versions of the demo service run side by side, and the comparison is not told the load."""
        pairs = {f"demo-{number}": is_changed for number, is_changed in enumerate(PAIRS[: self.options.pairs])}
        collectors = []
        for service, is_changed in pairs.items():
            for version, behaviour in (("a", "1.0"), ("b", "1.1" if is_changed else "1.0")):
                words = [self.options.demo, behaviour, "--rate", "80", "--seconds", str(self.options.seconds)]
                collectors.append(self.record(service, [f"version={version}"], words))
        for collector in collectors:
            finish(collector)
        for service, is_changed in pairs.items():
            self.judge(service, "a slower best_promotion" if is_changed else None)


def finish(collector: subprocess.Popen[bytes]) -> None:
    _, errors = collector.communicate()
    if collector.returncode != 0:
        raise SystemExit(f"the collector failed: {errors.decode(errors='replace')}")


@contextlib.contextmanager
def server(flamekeep: str, folder: Path) -> Iterator[str]:
    address = f"127.0.0.1:{free_port()}"
    with harness.running([flamekeep, "serve", "--listen", address, "--data-dir", "data"], folder) as process:
        ready = [flamekeep, "ready", "--server", f"http://{address}"]
        while subprocess.run(ready, capture_output=True).returncode != 0:
            if process.poll() is not None:
                raise SystemExit("the server did not start")
            time.sleep(0.5)
        yield f"http://{address}"


def main() -> None:
    parser = harness.options(__doc__, seconds=40)
    parser.add_argument("--flamekeep", default=str(harness.ROOT / "target/release/flamekeep"))
    parser.add_argument("--demo", default=str(harness.ROOT / "target/release/flamekeep-demo"))
    parser.add_argument("--pairs", type=int, default=len(PAIRS), help="the most pairs of each program")
    parser.add_argument("programs", nargs="*", help="gzip, sort, python, node or demo; all by default")
    options = parser.parse_args()
    with harness.scratch() as folder, server(options.flamekeep, folder) as url:
        bench = Bench(options, folder, url)
        for program in batch_programs(folder):
            if program.name in (options.programs or [program.name]):
                bench.runs(program)
        if "demo" in (options.programs or ["demo"]):
            bench.canaries()
    verdicts = ["regressed", "improved", "unchanged", "inconclusive"]
    print(f"\n| Pairs | {' | '.join(verdicts)} |\n{'| --- ' * 5}|")
    for is_changed, name in ((False, "No change"), (True, "A planted rise")):
        print(f"| {name} | {' | '.join(str(bench.tally[is_changed, verdict]) for verdict in verdicts)} |")


if __name__ == "__main__":
    main()
