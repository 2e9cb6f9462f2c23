#!/usr/bin/env python3
"""Wall-clock profiles: their accuracy, their cost, what a program that switches often pays, and their disk."""

import argparse
import contextlib
import math
import os
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import harness

WARM_UP_SECONDS = 12
# Each row of a table also has a header, and an entry in its index.
ROW_BYTES = 80


def build(folder: Path, name: str = "shares") -> str:
    harness.run("cc", "-O2", "-pthread", "-o", name, harness.PROGRAMS / f"wall/{name}.c", folder=folder)
    return f"./{name}"


def figures(printed: str) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, printed.splitlines())}


def sections(path: Path) -> Iterator[tuple[str, str, list[str]]]:
    """The service, the type and the other lines of each profile in a file from `--output`."""
    for text in harness.run("zstd", "-dc", path).removesuffix("# end\n").split("\n# profile ")[1:]:
        service, *lines = text.splitlines()
        yield service, next(line for line in lines if line.startswith("# type ")).split()[-1], lines


def wall_times(path: Path) -> tuple[Counter[str], int]:
    """In nanoseconds under each function or thread, and the number of samples."""
    found: Counter[str] = Counter()
    samples = 0
    for _, kind, lines in sections(path):
        for line in lines:
            if kind == "wall" and not line.startswith("#"):
                frames, count, weight = line.rsplit(" ", 2)
                found.update({harness.decoded(frame).name: int(weight) for frame in frames.split(";")})
                samples += int(count)
    return found, samples


def accuracy(arguments: argparse.Namespace) -> None:
    print("| Program | Function | True share | Found | Total found, of the true one | Samples |\n" + "| --- " * 6 + "|")
    for mode in ["mixed", "brief"]:
        with harness.scratch() as folder:
            collector = [arguments.collector, "--wall-frequency", "200", "-o", "out", "--"]
            truth = figures(harness.run(*collector, build(folder), mode, str(arguments.seconds / 2), folder=folder))
            found, samples = wall_times(folder / "out")
        del truth["main"]
        total, true_total = sum(found[name] for name in truth) / 1e9, sum(truth.values())
        for name in sorted(truth):
            shares = f"{truth[name] / true_total:.1%} | {found[name] / 1e9 / total:.1%}"
            print(f"| {mode} | `{name}` | {shares} | {total / true_total:.1%} | {samples} |", flush=True)


def cost(arguments: argparse.Namespace) -> None:
    """Of 2,000 threads, 20 a second wake. The collectors take turns, or one would warm the other's caches."""
    cores, megabytes = {"0": 0.0, "1": 0.0}, {}
    with harness.scratch() as folder, harness.running([build(folder), "crowd", "3600", "1999"], folder) as crowd:
        time.sleep(1)
        for turn, hertz in enumerate("0110"):
            (folder / str(turn)).mkdir()
            words = [*harness.uploading(arguments.collector, folder / str(turn)), "--wall-frequency", hertz]
            with harness.running([*words, "--pid", str(crowd.pid)], folder) as collector:
                time.sleep(WARM_UP_SECONDS)
                before = harness.own_seconds(collector.pid)
                time.sleep(arguments.seconds / 2)
                cores[hertz] += (harness.own_seconds(collector.pid) - before) / arguments.seconds
                megabytes[hertz] = harness.anonymous_megabytes(collector.pid)
    off, on, memory = cores["0"], cores["1"], megabytes["1"] - megabytes["0"]
    print("| Without `wall` | With it | Extra, of one core | Extra memory |\n" + "| --- " * 4 + "|")
    print(f"| {off:.3%} | {on:.3%} | {on - off:.3%} | {memory:.1f} MB |")


def slowdown(arguments: argparse.Namespace) -> None:
    """Two copies take turns on one CPU, so both meet the same noise. Only one has wall profiles taken."""
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), "setarch", "--addr-no-randomize"]
    differences, switches = [], []
    with harness.scratch() as folder:
        program = [*pinned, build(folder), "relay", "2"]
        for pair in range(arguments.seconds // 2):
            words = [[arguments.collector, "--wall-frequency", hertz, "-o", hertz, "--", *program] for hertz in "01"]
            order = 1 if pair % 2 else -1
            copies = [
                subprocess.Popen(it, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
                for it in words[::order]
            ][::order]
            off, on = (figures(copy.communicate()[0]) for copy in copies)
            differences.append(1 - on["rounds_a_cpu_second"] / off["rounds_a_cpu_second"])
            switches.append(2 * on["rounds"] / on["main"])
    mean, margin = statistics.mean(differences), 2 * statistics.stdev(differences) / math.sqrt(len(differences))
    print("| Switches a second | Slower by | 95% interval |\n" + "| --- " * 3 + "|")
    print(f"| {statistics.mean(switches):,.0f} | {mean:.2%} | {mean - margin:.2%} to {mean + margin:.2%} |")


def disk(arguments: argparse.Namespace) -> None:
    """Of Postgres under pgbench, a busy JVM, and the incident in Python. Each type is stored as services of its own."""
    with harness.scratch() as folder:
        with contextlib.ExitStack() as stack:
            pids = [pid for name in ["postgres", "java"] for pid in stack.enter_context(harness.workload(name, folder))]
            incident = ["/usr/bin/python3", str(harness.PROGRAMS / "wall/incident.py")]
            pids.append(
                stack.enter_context(subprocess.Popen(incident, stdin=subprocess.PIPE, stdout=subprocess.PIPE)).pid
            )
            rules = '[[rule]]\nmatch = { executable = ".*/(?<name>[^/]*)" }\nservice = "${name}"\n'
            (folder / "rules").write_text(rules)
            options = ["--wall-frequency", "1", "--config", "rules", "-o", "out", "--pid", harness.listed(pids)]
            with harness.running([arguments.collector, *options], folder):
                time.sleep(arguments.seconds)
        lines = ["# flamekeep 1"]
        for service, kind, rest in sections(folder / "out"):
            lines += [f"# profile {kind} {service}", *rest] if kind in ("cpu", "wall") and service != "[host]" else []
        (folder / "apart").write_text("\n".join([*lines, "# end\n"]))
        rows = stored_bytes(arguments.server, folder)
    print("| Type | Rows of 10 s | Their bytes | Dictionaries |\n" + "| --- " * 4 + "|")
    print("\n".join(f"| {row.replace('|', ' | ')} |" for row in rows.splitlines()))


def stored_bytes(server: str, folder: Path) -> str:
    words = [server, "serve", "--listen", "127.0.0.1:0", "--data-dir", str(folder / "store")]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            harness.run(server, "upload", "--server", process.stdout.readline().split()[-1], folder / "apart")
            psql = ["psql", (folder / "store/database-url").read_text().strip(), "-Atc"]
            while harness.run(*psql, "SELECT count(*) FROM inbox") != "0\n":
                time.sleep(1)
            # Tiers 0 and 4 are the finest of the two chains.
            query = f"""
                SELECT split_part(name, ' ', 1), sum(rows), sum(bytes), sum(dictionary) FROM services,
                LATERAL (SELECT count(*) AS rows, sum(pg_column_size(blocks.*) + {ROW_BYTES}) AS bytes FROM blocks
                         WHERE blocks.service_id = services.service_id AND tier IN (0, 4)) AS finest,
                LATERAL (SELECT sum(length(data)) AS dictionary FROM dictionary_chunks
                         WHERE dictionary_chunks.service_id = services.service_id) AS chunks
                GROUP BY 1 ORDER BY 1"""
            return harness.run(*psql, query)
        finally:
            process.terminate()


def main() -> None:
    parts = {part.__name__: part for part in [accuracy, cost, slowdown, disk]}
    parser = harness.options(__doc__, seconds=40)
    parser.add_argument("--server", default=str(harness.ROOT / "target/release/flamekeep"))
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
