#!/usr/bin/env python3
"""What collectors that wait for captures cost a server, and how soon an order reaches them."""

import asyncio
import json
import random
import resource
import subprocess
import time
from pathlib import Path

import harness

ORDERED_HOSTS = 200


async def request(connection: tuple[asyncio.StreamReader, asyncio.StreamWriter], line: str, body: str = "") -> bytes:
    reader, writer = connection
    writer.write(f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    assert head.startswith(b"http/1.1 200"), head
    return await reader.readexactly(int(head.split(b"content-length: ")[1].split(b"\r")[0]))


async def wait_for_order(port: int, host: int) -> float:
    """As a collector does. Returns when the order came."""
    await asyncio.sleep(host / 2000)
    connection = await asyncio.open_connection("127.0.0.1", port)
    # The first wait is cut short, as if the collectors had started at different times.
    seconds = random.randrange(1, 50)
    while b'"id"' not in await request(connection, f"GET /api/v1/captures/orders?host=h{host}&known=&wait={seconds}"):
        seconds = random.randrange(25, 50)
    return time.monotonic()


async def measure(pid: int, port: int, collectors: int, seconds: int) -> None:
    memory = harness.anonymous_megabytes(pid)
    waiting = [asyncio.create_task(wait_for_order(port, host)) for host in range(collectors)]
    await asyncio.sleep(collectors / 2000 + 5)
    before = harness.cpu_seconds([pid])
    await asyncio.sleep(seconds)
    cores, memory = (harness.cpu_seconds([pid]) - before) / seconds, harness.anonymous_megabytes(pid) - memory
    assert not any(task.done() for task in waiting), "a collector has lost its connection"

    order = json.dumps({"service": "shop", "hosts": [f"h{host}" for host in range(ORDERED_HOSTS)]})
    asked = time.monotonic()
    await request(await asyncio.open_connection("127.0.0.1", port), "POST /api/v1/captures", order)
    latest = max(await asyncio.gather(*waiting[:ORDERED_HOSTS]))
    print(f"{collectors} waiting collectors: {cores:.1%} of a core, {memory:.0f} MB")
    print(f"An order reached the last of {ORDERED_HOSTS} after {(latest - asked) * 1000:.0f} ms")


def main() -> None:
    parser = harness.options(__doc__, seconds=40)
    parser.add_argument("--collectors", type=int, default=10_000)
    arguments = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with harness.scratch() as folder:
        binary = Path(arguments.collector).with_name("flamekeep")
        words = [str(binary), "serve", "--listen", "127.0.0.1:0", "--data-dir", str(folder / "data")]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = int(server.stdout.readline().rsplit(":", 1)[1])
                asyncio.run(measure(server.pid, port, arguments.collectors, arguments.seconds))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
