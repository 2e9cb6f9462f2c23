"""Four threads serve requests, and hold a lock across a slow call. Eight more have nothing to do."""

import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

prices = threading.Lock()
near, far = socket.socketpair()
near.settimeout(600)


def backend() -> None:
    while far.recv(1):
        time.sleep(0.02)
        far.send(b"!")


def fetch_rates() -> None:
    near.send(b"?")
    near.recv(1)


def price_cart() -> None:
    with prices:
        fetch_rates()


def serve() -> None:
    while True:
        price_cart()


for work in [backend, serve, serve, serve, serve]:
    threading.Thread(target=work, daemon=True).start()
all_started = threading.Barrier(8)
spare = ThreadPoolExecutor(8)
list(spare.map(lambda _: all_started.wait(), range(8)))
print("ready", flush=True)
sys.stdin.read()
