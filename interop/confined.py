"""Runs OpenTelemetry's eBPF profiler and three programs, as the first process of a pid namespace.

confined.py PROFILER HOST:PORT CLASSES. It prints the CPU seconds of each program's executable, as JSON.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

PROGRAMS = Path(__file__).parent / "ebpf"
BUSY_SECONDS = "6"
REPORT_SECONDS = 2


def await_start(profiler: subprocess.Popen[str]) -> None:
    """Ends a profiler that would sample the whole host. It has loaded its programs by then, and sent nothing."""
    assert profiler.stdout
    log = ""
    for line in profiler.stdout:
        log += line
        if "tracer loaded" in line and "PID namespace translation enabled" not in log:
            profiler.kill()
        elif "Attached sched monitor" in line:
            threading.Thread(target=sys.stderr.writelines, args=[profiler.stdout], daemon=True).start()
            return
    sys.exit(f"the profiler did not start. It must be built with PIDNamespaceTranslation on.\n{log}")


def cpu_seconds(*command: str | Path) -> tuple[str, float]:
    process = subprocess.Popen([*command, BUSY_SECONDS])
    time.sleep(1)
    executable = Path(f"/proc/{process.pid}/exe").resolve().name
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{command[0]} failed"
    return executable, usage.ru_utime + usage.ru_stime


def main() -> None:
    path, address, classes = sys.argv[1:]
    assert os.getpid() == 1, "this is not a pid namespace of its own"
    if not os.path.ismount("/sys/kernel/tracing"):
        subprocess.run(["mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing"], check=True)
    flags = [f"-collection-agent={address}", "-samples-per-second=49", f"-reporter-interval={REPORT_SECONDS}s"]
    with subprocess.Popen([path, *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as profiler:
        try:
            await_start(profiler)
            used = [
                cpu_seconds(sys.executable, PROGRAMS / "busy.py"),
                cpu_seconds("java", "-XX:-UsePerfData", "-cp", classes, "Busy"),
                cpu_seconds("php", PROGRAMS / "busy.php"),
            ]
            # It sends nothing more once it is told to stop.
            time.sleep(3 * REPORT_SECONDS)
        finally:
            profiler.terminate()
    print(json.dumps(dict(used)))


if __name__ == "__main__":
    main()
