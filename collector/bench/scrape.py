#!/usr/bin/env python3
"""What scraping adds to a collector: two sample the same Go services, and one of them also scrapes each."""

import contextlib
import re
import socket
import subprocess
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import harness

# Processes are found when the first window ends, and the first scrape of each is in the second.
WARM_UP_SECONDS = 25
INTERVAL_SECONDS = 10
PROFILES = 4


def start_service(stack: contextlib.ExitStack, folder: Path, number: int, stacks: int) -> tuple[int, int, int]:
    """Its pid, its port, and the stacks in its heap profile."""
    words, environment = ["./service", "-stacks", str(stacks)], {"FLAMEKEEP_SERVICE": f"shop-{number}"}
    process = stack.enter_context(subprocess.Popen(words, cwd=folder, env=environment, stdout=subprocess.PIPE))
    stack.callback(process.kill)
    assert process.stdout
    port, found = map(int, process.stdout.readline().split())
    return process.pid, port, found


def metric(address: str, name: str) -> int:
    with build_opener(ProxyHandler({})).open(f"http://{address}/metrics") as reply:
        return int(re.findall(rf"^flamekeep_collector_{name} (\d+)", reply.read().decode(), re.MULTILINE)[0])


def main() -> None:
    parser = harness.options(__doc__, seconds=60)
    parser.add_argument("--targets", type=int, default=50)
    parser.add_argument("--stacks", type=int, default=300, help="in each heap profile, at least")
    arguments = parser.parse_args()
    with harness.scratch() as folder, contextlib.ExitStack() as stack:
        harness.run("go", "build", "-o", "service", Path(__file__).parent / "programs/service.go", folder=folder)
        services = [start_service(stack, folder, number, arguments.stacks) for number in range(arguments.targets)]
        pids, ports, stacks = map(list, zip(*services, strict=True))
        rules = [f"[[rule]]\nmatch.service = 'shop-{at}'\nscrape_port = {port}\n" for at, port in enumerate(ports)]
        (folder / "rules.toml").write_text("".join(rules))
        with socket.create_server(("127.0.0.1", 0)) as free:
            metrics = f"127.0.0.1:{free.getsockname()[1]}"

        def start_collector(name: str, *more: str) -> int:
            words = [*harness.uploading(arguments.collector, folder / name), "--pid", harness.listed(pids), *more]
            return stack.enter_context(harness.running(words, folder)).pid

        plain = start_collector("plain")
        scraping = start_collector("scraping", "--config", "rules.toml", "--metrics-listen", metrics)
        time.sleep(WARM_UP_SECONDS)
        before = [harness.own_seconds(pid) for pid in (plain, scraping)]
        began, scrapes_before = time.monotonic(), metric(metrics, "scrapes_total")
        memory = []
        while time.monotonic() < began + arguments.seconds:
            time.sleep(0.1)
            memory.append([harness.anonymous_megabytes(pid) for pid in (plain, scraping)])
        seconds = time.monotonic() - began
        cores = [(harness.own_seconds(pid) - was) / seconds for pid, was in zip((plain, scraping), before, strict=True)]
        scrapes, failures = metric(metrics, "scrapes_total") - scrapes_before, metric(metrics, "failed_scrapes_total")

    due = arguments.targets * PROFILES * arguments.seconds // INTERVAL_SECONDS
    assert scrapes >= 0.9 * due and failures == 0, f"{scrapes} of {due} scrapes were made, and {failures} failed"
    peaks = [max(readings) for readings in zip(*memory, strict=True)]
    print(f"{len(pids)} targets, with {sum(stacks) // len(pids)} stacks in a heap profile; {scrapes} scrapes")
    print("| | Share of a core | Most anonymous memory |\n| --- | --- | --- |")
    print(f"| Sampling | {cores[0]:.2%} | {peaks[0]:.0f} MB |")
    print(f"| Scraping adds | {cores[1] - cores[0]:.2%} | {peaks[1] - peaks[0]:.0f} MB |")


if __name__ == "__main__":
    main()
