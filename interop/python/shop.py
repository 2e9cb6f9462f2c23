"""A service that Pyroscope's Python SDK profiles."""

import os
import time

import pyroscope


def burn(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def slow_checkout() -> None:
    burn(2)


def fast_lookup() -> None:
    burn(1)


pyroscope.configure(
    application_name="shop.python",
    server_address=os.environ["SERVER"],
    basic_auth_username="any",
    basic_auth_password=os.environ["TOKEN"],
    tenant_id="team-a",
    tags={"region": "eu-west"},
    upload_interval=2,
    mem_enabled=True,
)
with pyroscope.tag_wrapper({"endpoint": "checkout"}):
    slow_checkout()
with pyroscope.tag_wrapper({"span_id": "f0f067aa0ba902b7"}):
    fast_lookup()
kept = [bytes(1000) for _ in range(20_000)]
# Until the last window has gone.
time.sleep(3)
pyroscope.shutdown()
