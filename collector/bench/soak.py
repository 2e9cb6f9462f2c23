#!/usr/bin/env python3
"""A server under real collectors, a simulated fleet and queries: memory and backlog over time, and exact totals."""

import collections
import contextlib
import hashlib
import http.client
import http.server
import json
import subprocess
import threading
import time
import urllib.parse
from pathlib import Path
from typing import IO, Any

import harness

COLLECTORS = 3
PARTS = 6
QUERIED = ["api", "search", "billing", "checkout"]


def request(address: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        connection.request("GET" if body is None else "POST", path, body)
        response = connection.getresponse()
        return response.status, response.read()


def ask(address: str, route: str, **query: Any) -> Any:
    status, body = request(address, f"/api/v1/{route}?{urllib.parse.urlencode(query)}")
    assert status == 200, body
    return json.loads(body)


def recording_proxy(address: str, uploads_file: IO[bytes]) -> tuple[str, set[bytes]]:
    """Passes uploads on, and writes each one to `uploads_file` when it is first acknowledged."""
    seen: set[bytes] = set()
    lock = threading.Lock()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, reply = request(address, self.path, body)
            digest = hashlib.sha256(body).digest()
            with lock:
                if status == 200 and digest not in seen:
                    seen.add(digest)
                    uploads_file.write(body)
            self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(reply), reply))

    class Proxy(http.server.ThreadingHTTPServer):
        request_queue_size = 256

    proxy = Proxy(("127.0.0.1", 0), Handler)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{proxy.server_port}", seen


def sums(uploads_file: Path) -> dict[str, list[int]]:
    """The samples and the weight of each service, from the text of the uploads."""
    totals: dict[str, list[int]] = collections.defaultdict(lambda: [0, 0])
    with subprocess.Popen(["zstd", "-dc", uploads_file], stdout=subprocess.PIPE) as text:
        for line in text.stdout or []:
            if line.startswith(b"# profile "):
                service = line[10:].strip().decode()
            elif not line.startswith(b"#"):
                _, samples, weight = line.rsplit(b" ", 2)
                totals[service][0] += int(samples)
                totals[service][1] += int(weight)
    assert text.returncode == 0
    return totals


def read_gauges(address: str, server: int, collectors: list[int]) -> dict[str, float]:
    lines = request(address, "/metrics")[1].decode().splitlines()
    metrics = {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}
    return {
        "Server, resident MB": metrics["process_resident_memory_bytes"] / 1e6,
        "Server, anonymous MB": harness.anonymous_megabytes(server),
        "Its cache, MB": metrics["flamekeep_cache_bytes"] / 1e6,
        "Largest collector, anonymous MB": max(map(harness.anonymous_megabytes, collectors)),
        "Rollup backlog, blocks": metrics["flamekeep_rollup_backlog"],
        "Inbox, rows": metrics["flamekeep_inbox_rows"],
        "Background errors": sum(value for name, value in metrics.items() if "background_errors" in name),
    }


def soak(address: str, server: int, proxy: str, collector: Path, hosts: int, seconds: int, folder: Path) -> None:
    readings = []
    with contextlib.ExitStack() as processes:
        collectors = []
        for number in range(COLLECTORS):
            words = [str(collector), "--server", proxy, "--spool-dir", f"spool-{number}", "--max-captures", "0"]
            words += ["--event", "cpu-clock", "--service", "checkout", "--label", f"host=web-{number}", "--"]
            words += [str(collector.with_name("flamekeep-demo")), "1.0", "--rate", "20"]
            collectors.append(processes.enter_context(harness.running(words, folder)).pid)
        seed = [collector.with_name("flamekeep-bench"), "seed", "--server", proxy, "--hosts", str(hosts)]
        start = time.monotonic()
        for tick in range(0, seconds, 2):
            if tick % 60 == 0:
                harness.run(*map(str, seed), "--minutes", "1")
            matchers = 'host=~".*-1"' if tick % 6 == 0 else ""
            ask(address, "flamegraph", service=QUERIED[tick // 2 % len(QUERIED)], match=matchers)
            readings.append(read_gauges(address, server, collectors))
            time.sleep(max(0.0, start + tick + 2 - time.monotonic()))
    parts = [readings[len(readings) * part // PARTS : len(readings) * (part + 1) // PARTS] for part in range(PARTS)]
    print(f"The most in each of {PARTS} parts of {time.monotonic() - start:.0f} s, with {len(readings)} queries:")
    for name in readings[0]:
        print(f"| {name} |", " | ".join(f"{max(reading[name] for reading in part):.1f}" for part in parts), "|")
    print("The least backlog in each:", [min(it["Rollup backlog, blocks"] for it in part) for part in parts])


def main() -> None:
    parser = harness.options(__doc__, seconds=1800)
    parser.add_argument("--hosts", type=int, default=200, help="simulated ones, whose uploads come once a minute")
    arguments = parser.parse_args()
    collector = Path(arguments.collector).resolve()
    with harness.scratch() as folder:
        serve = [str(collector.with_name("flamekeep")), "serve", "--listen", "127.0.0.1:0", "--data-dir", "data"]
        with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = next(server.stdout or iter([])).strip().partition("://")[2]
                with (folder / "uploads.zst").open("wb") as uploads_file:
                    proxy, uploads = recording_proxy(address, uploads_file)
                    soak(address, server.pid, proxy, collector, arguments.hosts, arguments.seconds, folder)
                expected = sums(folder / "uploads.zst")
                for service, figures in expected.items():
                    for matchers in ["", 'host=~".+"']:
                        total = ask(address, "top", service=service, match=matchers, to="now+1h", **{"from": "0"})
                        found = [total["total"]["samples"], total["total"]["weight"]]
                        assert found == figures, f"{service} {matchers} has {found}, and was sent {figures}"
            finally:
                server.terminate()
    samples = sum(samples for samples, _ in expected.values())
    print(f"Exact in both chains: {len(uploads)} uploads, {samples} samples, {len(expected)} services.")


if __name__ == "__main__":
    main()
