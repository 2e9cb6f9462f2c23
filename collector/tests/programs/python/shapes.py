"""shapes CASE SECONDS: runs one shape of stack for so much CPU time. With 0 seconds, until its input ends."""

import asyncio
import ctypes
import gc
import os
import select
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

SECONDS = float(sys.argv[2])


def spin(count: int) -> None:
    while count:  # spins
        count -= 1


def repeat(work: Callable[[], Any]) -> None:
    end = time.thread_time() + SECONDS
    while time.thread_time() < end if SECONDS else not select.select([0], [], [], 0)[0]:
        work()


class Cart:
    def price(self) -> None:
        spin(90_000)  # three quarters
        spin(30_000)  # one quarter


def split() -> None:
    repeat(Cart().price)


def waiting() -> None:
    print("ready", flush=True)
    split()


def compress() -> None:
    """zlib runs without the interpreter's lock, so another thread holds that meanwhile."""
    data = os.urandom(500_000)
    repeat(lambda: zlib.compress(data))


def threads() -> None:
    # Until the collector has attached, stacks are native.
    while time.process_time() < 0.5:
        pass
    idle = [threading.Thread(target=threading.Event().wait, daemon=True) for _ in range(50)]
    busy = [threading.Thread(target=split), threading.Thread(target=compress)]
    for thread in busy + idle:
        thread.start()
    for thread in busy:
        thread.join()


def numbers() -> Iterator[None]:
    while True:
        spin(10_000)
        yield


async def fetch() -> None:
    await asyncio.sleep(0)
    spin(100_000)


async def handle() -> None:
    await fetch()


def generators() -> None:
    source = numbers()
    repeat(lambda: next(source))
    repeat(lambda: asyncio.run(handle()))


def compare(left: int, right: int) -> int:
    spin(20_000)
    return 0


def callback() -> None:
    function = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    repeat(lambda: ctypes.CDLL(None).qsort((ctypes.c_int * 8)(), 8, 4, function))


def workers() -> None:
    for _ in range(2):
        if os.fork() == 0:
            split()
            os._exit(0)
    os.wait()
    os.wait()


def collect() -> None:
    kept: list[list[int]] = [[] for _ in range(200_000)]
    repeat(gc.collect)
    repeat(lambda: compile("x = [1, 2]\n" * 2000, "generated", "exec"))
    kept.clear()


def descend(depth: int) -> None:
    if depth:
        descend(depth - 1)
    else:
        split()


def deep() -> None:
    sys.setrecursionlimit(5000)
    descend(600)


def too_deep() -> None:
    sys.setrecursionlimit(5000)
    descend(2000)


keeps_generated = False


def run_generated(name: str) -> None:
    scope: dict[str, Any] = {"spin": spin}
    exec(f"class {name}:\n def {name}(): spin(200_000)", scope)
    getattr(scope[name], name)()
    if not keeps_generated:
        scope.clear()
        gc.collect()


def as_red() -> None:
    run_generated("red")


def as_tan() -> None:
    run_generated("tan")


def reuse() -> None:
    """Each generated function is freed before the next is made, which gets its addresses."""
    global keeps_generated
    repeat(lambda: [work() for work in (as_red, as_tan)])
    # Whether any of those was still there when its sample was read is luck. These stay.
    keeps_generated = True
    gc.disable()
    repeat(lambda: [work() for work in (as_red, as_tan)])


def größe_价格() -> None:
    split()


def unicode() -> None:
    größe_价格()


globals()[sys.argv[1]]()
