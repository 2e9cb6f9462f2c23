"""What the collector's benchmarks share: the workloads, a sink for uploads, and CPU accounting."""

import argparse
import contextlib
import glob
import http.server
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "collector/tests/programs"
TICKS = os.sysconf("SC_CLK_TCK")
AWKWARD = ["signal", "vdso", "recursion"]
WORKLOADS = ["postgres", "python", "rust", "go", "node", "java", *AWKWARD]

# A shell's background job ignores SIGINT, and the workloads would inherit that and never stop.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The caller's settings would send a benchmark's profiles to a real server or database.
for setting in [name for name in os.environ if name.startswith("FLAMEKEEP_")]:
    del os.environ[setting]


def options(description: str | None, seconds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--collector", default=str(ROOT / "target/release/flamekeep-collector"))
    parser.add_argument("--seconds", type=int, default=seconds)
    return parser


def run(*words: str | Path, folder: Path | None = None) -> str:
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise SystemExit(f"{words[0]} failed: {done.stderr}")
    return done.stdout


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@contextlib.contextmanager
def running(words: list[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def compile_c(name: str, folder: Path) -> str:
    run("cc", "-O2", "-fomit-frame-pointer", "-pthread", "-o", name, PROGRAMS / f"{name}.c", folder=folder)
    return f"./{name}"


def build(name: str, folder: Path) -> list[str]:
    """The command for a workload, but for its last argument: how many milliseconds to run."""
    if name in AWKWARD:
        return [compile_c("awkward", folder), name]
    if name == "c":
        return [compile_c("split", folder)]
    if name == "churn":
        return ["sh", "-c", f"trap exit INT; while :; do {compile_c('split', folder)} 50; done"]
    if name == "rust":
        run("rustc", "-C", "opt-level=3", "--edition", "2021", "-o", "rust", PROGRAMS / "orders.rs", folder=folder)
    if name == "go":
        run("go", "build", "-o", "go", PROGRAMS / "orders.go", folder=folder)
    if name == "java":
        run("javac", "-d", folder, PROGRAMS / "Orders.java")
    return {
        "python": ["/usr/bin/python3", str(PROGRAMS / "orders.py")],
        "node": ["node", "--perf-basic-prof", "--interpreted-frames-native-stack", str(PROGRAMS / "orders.js")],
        "java": ["java", "-XX:+PreserveFramePointer", "Orders"],
    }.get(name, [f"./{name}"])


@contextlib.contextmanager
def workload(name: str, folder: Path) -> Iterator[list[int]]:
    """Keeps a workload running, and gives its processes."""
    if name != "postgres":
        with running([*build(name, folder), "3600000"], folder) as process:
            time.sleep(1)
            yield [process.pid]
        return
    binaries = max(glob.glob("/usr/lib/postgresql/*/bin"))
    as_user = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"] if os.geteuid() == 0 else []
    data = folder / "data"
    data.mkdir()
    if as_user:
        os.chown(data, 65534, 65534)
    run(*as_user, f"{binaries}/initdb", "--no-sync", "-U", "bench", data, folder=folder)
    settings = ["-k", str(data), "-c", "listen_addresses=", "-c", "fsync=off"]
    pgbench = [f"{binaries}/pgbench", "-h", str(data), "-U", "bench", "postgres"]
    with running([*as_user, f"{binaries}/postgres", "-D", str(data), *settings], folder) as server:
        time.sleep(3)
        run(*pgbench, "-i", "-s", "4")
        with running([*pgbench, "-c", "4", "-T", "3600"], folder):
            time.sleep(2)
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
            yield [server.pid, *(int(child) for child in children if "autovacuum worker" not in command_of(child))]


def command_of(pid: str) -> str:
    return Path(f"/proc/{pid}/cmdline").read_text()


def cpu_seconds(pids: list[int]) -> float:
    """Of these processes, and of the children that they have waited for."""
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(ticks) for fields in stats for ticks in fields[11:15]) / TICKS


def own_seconds(pid: int) -> float:
    """To the nanosecond, where `stat` has only ticks."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def anonymous_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("RssAnon")), 0.0)


def descriptor_sum(pid: int, field: str, kind: str) -> int:
    """Of a field over the BPF programs or maps that a process holds, each once."""
    found = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = dict(line.partition(":")[::2] for line in path.read_text().splitlines())
            if f"{kind}_id" in fields and field in fields:
                found[fields[f"{kind}_id"]] = int(fields[field])
    return sum(found.values())


def bpf_seconds(pid: int) -> float:
    """It is counted only within `timing_bpf`."""
    return descriptor_sum(pid, "run_time_ns", "prog") / 1e9


def map_megabytes(pid: int) -> float:
    return descriptor_sum(pid, "memlock", "map") / 1e6


@contextlib.contextmanager
def timing_bpf() -> Iterator[None]:
    setting = Path("/proc/sys/kernel/bpf_stats_enabled")
    before = setting.read_text()
    setting.write_text("1")
    try:
        yield
    finally:
        setting.write_text(before)


class Frame(NamedTuple):
    name: str
    is_unnamed: bool
    file: str
    start_line: int


def decoded(text: str) -> Frame:
    _, name, *rest = text.split("`") if "`" in text else ("", text)
    attributes = {attribute[0]: attribute[1:] for attribute in rest}
    return Frame(name, "u" in attributes, attributes.get("f", ""), int(attributes.get("s", 0)))


def collected(path: Path) -> Iterator[tuple[list[Frame], int]]:
    """The stacks of a file from `--output`, root first and without the thread, each with its samples."""
    for line in run("zstd", "-dc", path).splitlines():
        if not line.startswith("#") and ";" in line:
            frames, samples, _ = line.rsplit(" ", 2)
            yield [decoded(frame) for frame in frames.split(";")[1:]], int(samples)


class Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        """A collector waits here for captures."""
        time.sleep(40)
        with contextlib.suppress(OSError):
            self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n{"orders":[]}')

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def uploading(collector: str, folder: Path) -> list[str]:
    """The command for a collector that spools and uploads as usual, to a server that keeps nothing."""
    sink = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    return [collector, "--server", f"http://127.0.0.1:{sink.server_port}", "--spool-dir", str(folder / "spool")]


def listed(pids: list[int]) -> str:
    return ",".join(map(str, pids))


def perf_record(call_graph: str, pids: list[int], output: str) -> list[str]:
    sampling = ["-e", "cpu-clock", "-F", "99", "--call-graph", call_graph]
    return ["perf", "record", "-q", "-N", *sampling, "-p", listed(pids), "-o", output]
