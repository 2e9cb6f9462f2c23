"""A real program for each runtime, started as people start it, with what it needs installed into a folder."""

import contextlib
import http.client
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import harness

NAMES = ["java", "python", "node", "ruby", "php"]
HERE = Path(__file__).resolve().parent / "programs"
# Kept between runs.
TOOLS = harness.ROOT / ".tools/bench"
JAVA_SOURCES = "org.apache.commons:commons-lang3:3.17.0:jar:sources"


def from_pip(program: str, *packages: str) -> str:
    path = TOOLS / "python/bin" / program
    if not path.exists():
        # The distribution's own interpreter is the stripped one, which is the hardest to read.
        harness.run("/usr/bin/python3", "-m", "venv", "--without-pip", TOOLS / "python")
        install = ["-m", "pip", "--python", TOOLS / "python/bin/python", "install", "--quiet"]
        harness.run(sys.executable, *map(str, install), *packages)
    return str(path)


def from_maven(artifact: str) -> Path:
    folder = TOOLS / artifact.split(":")[1]
    if not folder.exists():
        TOOLS.mkdir(parents=True, exist_ok=True)
        unpack = ["dependency:unpack", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
        # Maven leaves files of its own in the folder that it runs in.
        harness.run("mvn", "--quiet", *unpack, folder=TOOLS)
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def requests_to(port: int) -> Iterator[None]:
    done = threading.Event()

    def ask() -> None:
        while not done.is_set():
            with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as to:
                to.request("GET", "/orders?region=eu")
                to.getresponse().read()

    clients = [threading.Thread(target=ask) for _ in range(2)]
    for client in clients:
        client.start()
    try:
        yield
    finally:
        done.set()
        for client in clients:
            client.join()


@contextlib.contextmanager
def workload(name: str, folder: Path, under: tuple[str, ...] = (), flags: tuple[str, ...] = ()) -> Iterator[list[int]]:
    """Keeps one running, and gives its processes, the busy one last. `under` is a command that starts it."""
    with contextlib.ExitStack() as stack:
        if name == "python":
            port = free_port()
            gunicorn = from_pip("gunicorn", "django==5.2", "gunicorn==23.0.0")
            options = ["--bind", f"127.0.0.1:{port}", "--pythonpath", str(HERE), "store:application"]
            words = ["env", "PYTHONDONTWRITEBYTECODE=1", gunicorn, *options]
        elif name == "java":
            words = ["java", *flags, str(HERE / "Compile.java"), str(from_maven(JAVA_SOURCES)), str(folder)]
        elif name == "node":
            words = ["node", *flags, str(HERE / "check.cjs"), str(harness.ROOT / "web")]
        elif name == "ruby":
            words = ["ruby", str(HERE / "document.rb")]
        else:
            words = ["php", "-dopcache.enable_cli=1", str(harness.PROGRAMS / "php/render.php"), "100000000"]
        pid = stack.enter_context(harness.running([*under, *words], folder)).pid
        time.sleep(3)
        if name == "python":
            stack.enter_context(requests_to(port))
        yield [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
