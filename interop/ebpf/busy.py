"""busy.py SECONDS: uses that much CPU time, in a program that has no profiler of its own."""

import sys
import time


def price(items: int) -> int:
    return sum(item * item % 7 for item in range(items))


def slow_checkout(seconds: float) -> None:
    while time.process_time() < seconds:
        price(50_000)


slow_checkout(float(sys.argv[1]))
