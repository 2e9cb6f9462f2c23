"""Runs released clients against a live server, and checks functions, labels and totals.

check.py FLAMEKEEP BUILT [CHECK...], where BUILT is the folder that interop/run filled.
"""

import contextlib
import json
import os
import re
import secrets
import shutil
import ssl
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from recorder import Recorder

HERE = Path(__file__).parent
# Each shop runs fast_lookup in this span.
SPAN = "f0f067aa0ba902b7"


class Mismatch(Exception):
    pass


class Skipped(Exception):
    """With what the check needs."""


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise Mismatch(f"{what}: wanted {wanted!r}, got {got!r}")


@dataclass
class Server:
    url: str
    # Empty for a server that asks for none.
    token: str
    flamekeep: str
    built: Path
    certificate: str | None

    def download(self, route: str, **query: str) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        request = Request(f"{self.url}/api/v1/{route}?{urlencode(query)}", headers=headers)
        tls = HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        with build_opener(ProxyHandler({}), tls).open(request) as reply:
            return bytes(reply.read())

    def text(self, route: str, **query: str) -> str:
        return self.download(route, **query).decode()

    def get(self, route: str, **query: str) -> Any:
        return json.loads(self.text(route, **query))

    def labels(self, service: str) -> dict[str, list[str]]:
        return {label["name"]: label["values"] for label in self.get("labels", service=service)["labels"]}

    def workload(self, service: str, **query: str) -> list[str]:
        """Which of the two functions that every language's shop has are in the selection."""
        stacks = self.text("flamegraph", service=service, format="folded", **query)
        return [name for name in ("slow_checkout", "fast_lookup") if name in stacks]

    def run(self, *command: str | Path, **environment: str) -> str:
        environment = {**os.environ, "SERVER": self.url, "TOKEN": self.token, **environment}
        if self.certificate:
            environment["SSL_CERT_FILE"] = self.certificate
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        if done.returncode != 0:
            raise Mismatch(f"{command[0]} failed: {done.stderr}")
        return done.stdout + done.stderr


@contextlib.contextmanager
def serving(flamekeep: str, built: Path, *, token: str, tls: bool) -> Iterator[Server]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FLAMEKEEP_")}
    environment |= {"FLAMEKEEP_LOG": "error"} | ({"FLAMEKEEP_ADMIN_TOKEN": token} if token else {})
    with tempfile.TemporaryDirectory() as folder:
        # As root, the server runs Postgres as another user, who has to get in.
        os.chmod(folder, 0o755)
        command = [flamekeep, "serve", "--listen", "127.0.0.1:0", "--data-dir", f"{folder}/data"]
        if tls:
            make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=server"
            files = "-keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1"
            subprocess.run(f"{make} {files}".split(), cwd=folder, check=True, capture_output=True)
            command += ["--tls-cert", f"{folder}/cert.pem", "--tls-key", f"{folder}/key.pem"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                url = process.stdout.readline().removeprefix("listening on ").strip()
                certificate = f"{folder}/cert.pem" if tls else None
                yield Server(url or sys.exit("the server did not start"), token, flamekeep, built, certificate)
            finally:
                process.terminate()


def check_sdk(server: Server, service: str, source: str, types: set[str], *command: str | Path, **more: str) -> str:
    with Recorder(server.url) as recorder:
        server.run(*command, SERVER=recorder.url, PYROSCOPE_SERVER_ADDRESS=recorder.url, **more)
    expect("refusals", [upload.reply for upload in recorder.uploads if upload.status != 200], [])
    sent = [upload.totals() for upload in recorder.uploads]
    sums = sum(sent, Counter[str]())
    expect("types that were not sent", types - set(sums), set())
    for name, weight in sums.items():
        top = server.get("top", service=service, type=name)
        if top["aggregation"] == "mean":
            snapshots = sum(name in totals for totals in sent)
            weight = (weight + snapshots // 2) // snapshots
        expect(f"the total of {name}", top["total"]["weight"], weight)
    expect("functions", server.workload(service), ["slow_checkout", "fast_lookup"])
    expect("functions under a label", server.workload(service, match='{endpoint="checkout"}'), ["slow_checkout"])
    expect("functions in a span", server.workload(service, span=SPAN), ["fast_lookup"])
    labels = server.labels(service)
    expect("labels", [labels.get(name) for name in ("region", "tenant", "source")], [["eu-west"], ["team-a"], [source]])
    return f"{len(sent)} uploads; exact totals of {', '.join(sorted(sums))}"


def python(server: Server) -> str:
    command = server.built / "python/bin/python", HERE / "python/shop.py"
    return check_sdk(server, "shop.python", "pyspy", {"cpu", "alloc_space", "inuse_space"}, *command)


def node(server: Server) -> str:
    return check_sdk(server, "shop.node", "nodespy", {"cpu", "wall", "inuse_space"}, "node", HERE / "node/shop.cjs")


def go(server: Server) -> str:
    types = {"cpu", "alloc_space", "inuse_space", "goroutine", "mutex_duration", "block_duration"}
    return check_sdk(server, "shop.go", "gospy", types, server.built / "go/shop")


def java_agent(server: Server, service: str, **settings: str) -> tuple[list[str], dict[str, str]]:
    """The command, and its environment."""
    settings |= {
        "APPLICATION_NAME": service,
        "BASIC_AUTH_USER": "any",
        "BASIC_AUTH_PASSWORD": server.token,
        "TENANT_ID": "team-a",
        "LABELS": "region=eu-west",
        "UPLOAD_INTERVAL": "2s",
    }
    command = ["java", f"-javaagent:{server.built}/java/agent.jar", "-cp", f"{server.built}/java", "Shop"]
    return command, {f"PYROSCOPE_{name}": value for name, value in settings.items()}


def java(server: Server) -> str:
    command, environment = java_agent(server, "shop.java", FORMAT="jfr", PROFILER_ALLOC="512k", PROFILER_LOCK="1ms")
    types = {"cpu", "alloc_in_new_tlab_bytes", "mutex_count"}
    return check_sdk(server, "shop.java", "javaspy", types, *command, **environment)


def java_otlp(server: Server) -> str:
    """async-profiler's own encoder, which shares no code with OpenTelemetry's."""
    command, environment = java_agent(server, "shop.java.otlp", FORMAT="otlp")
    with Recorder(server.url) as recorder:
        server.run(*command, PYROSCOPE_SERVER_ADDRESS=recorder.url, **environment)
    expect("refusals", [upload.reply for upload in recorder.uploads if upload.status != 200], [])
    # In this format the agent sends neither the application's name nor its labels.
    sent = sum(upload.totals()["cpu"] for upload in recorder.uploads)
    expect("the total of cpu", server.get("top", service="unknown_service")["total"]["weight"], sent)
    expect("functions", server.workload("unknown_service"), ["slow_checkout", "fast_lookup"])
    return f"{len(recorder.uploads)} uploads; the exact total of cpu"


def otlp(server: Server) -> str:
    server.run(server.built / "go/otlp")
    for service in ("otlp.protobuf", "otlp.json", "otlp.grpc"):
        stacks = sorted(server.text("flamegraph", service=service, format="folded").splitlines())
        expect(service, stacks, ["worker;main;libz.so.1+0x4a10 50000000", "worker;main;slow_checkout 150000000"])
        labels = {"service.version": ["1.4"], "source": ["go.opentelemetry.io/ebpf-profiler"], "version": ["1.4"]}
        expect(f"the labels of {service}", server.labels(service), labels)
    return "exact stacks and labels over HTTP in protobuf and JSON, and over gRPC"


def otlp_tls(server: Server) -> str:
    with serving(server.flamekeep, server.built, token=server.token, tls=True) as secure:
        return f"{otlp(secure)}, with TLS"


def ebpf(server: Server) -> str:
    """OpenTelemetry's eBPF profiler, which sends by gRPC with TLS, and has no way to send a token."""
    profiler = os.environ.get("OTEL_EBPF_PROFILER")
    if not profiler:
        raise Skipped("OTEL_EBPF_PROFILER, the path of OpenTelemetry's eBPF profiler")
    if os.geteuid() != 0 or not shutil.which("php"):
        raise Skipped("root and PHP")
    with serving(server.flamekeep, server.built, token="", tls=True) as secure:
        confine = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", sys.executable, HERE / "confined.py"
        printed = secure.run(*confine, profiler, secure.url.removeprefix("https://"), server.built / "java")
        used: dict[str, float] = json.loads(printed.partition("\n")[0])
        known = {*used, Path(profiler).resolve().name}
        services = {service["name"].removeprefix("unknown_service:") for service in secure.get("services")["services"]}
        expect("services from outside the namespace", services - known, set())
        for executable, seconds in used.items():
            service = f"unknown_service:{executable}"
            lines = secure.text("flamegraph", service=service, format="folded").splitlines()
            weights = {stack: int(weight) / 1e9 for stack, _, weight in (line.rpartition(" ") for line in lines)}
            total = sum(weights.values())
            named = sum(weight for stack, weight in weights.items() if re.search("slow_checkout.*;.*price", stack))
            # It cannot unwind a process until it has read that one's binaries.
            if not (seconds / 2 < named <= total < seconds * 1.35):
                raise Mismatch(f"{executable} ran {seconds:.1f} s, and has {total:.1f} s with {named:.1f} s in price")
    return f"the functions and the CPU time of {', '.join(used)}, over gRPC with TLS"


def connect(server: Server) -> str:
    server.run(server.built / "go/connect")
    return "Push and nine queries in protobuf, JSON and gRPC"


def pprof(server: Server) -> str:
    """Opens the Go service's profile straight from its URL."""
    url = server.url.replace("//", f"//any:{server.token}@") + "/api/v1/flamegraph?service=shop.go&format=pprof"
    with tempfile.TemporaryDirectory() as saved:
        report = server.run("go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", url, PPROF_TMPDIR=saved)
    top = server.get("top", service="shop.go")
    expect("the total", re.findall(r"of (\d+)ns total", report), [str(top["total"]["weight"])])
    wanted = [str(function["total"]) for function in top["functions"] if function["name"] == "main.slow_checkout"]
    got = re.findall(r"(\d+)ns +\S+% +main\.slow_checkout", report)
    expect("main.slow_checkout", (len(got), got), (1, wanted))
    return "the same totals as /api/v1/top"


def pgo(server: Server) -> str:
    def inlines_hot_call(profile: str | Path) -> bool:
        build = "go", "-C", HERE / "go", "build", "-gcflags=-m", f"-pgo={profile}", "-o", os.devnull, "./shop"
        return "inlining call to price" in server.run(*build)

    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "default.pgo"
        profile.write_bytes(server.download("flamegraph", service="shop.go", format="pprof"))
        expect("inlined without the export", inlines_hot_call("off"), False)
        expect("inlined with the export", inlines_hot_call(profile), True)
    return "go build inlines a hot call with our export, and not without"


def main() -> int:
    flamekeep, built, *chosen = sys.argv[1:]
    checks: list[Callable[[Server], str]] = [
        python,
        node,
        go,
        java,
        java_otlp,
        otlp,
        otlp_tls,
        ebpf,
        connect,
        pprof,
        pgo,
    ]
    if unknown := set(chosen) - {check.__name__ for check in checks}:
        sys.exit(f"there is no check {', '.join(unknown)}")
    if {"pprof", "pgo"} & set(chosen):
        # They read what it sends.
        chosen.append("go")
    failures = 0
    with serving(flamekeep, Path(built), token=secrets.token_hex(16), tls=False) as server:
        for check in (check for check in checks if not chosen or check.__name__ in chosen):
            try:
                print(f"ok    {check.__name__:10} {check(server)}", flush=True)
            except Skipped as need:
                failures += subprocess.run([HERE.parent / "scripts/skip", check.__name__, str(need)]).returncode
            except Mismatch as mismatch:
                print(f"FAIL  {check.__name__:10} {mismatch}", flush=True)
                failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())
