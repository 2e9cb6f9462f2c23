"""orders MILLISECONDS: sorts, serialises and parses."""

import json
import re
import sys
import time
from typing import Any


def sort_orders() -> int:
    orders: list[dict[str, Any]] = [{"id": index * 7919 % 2003, "name": f"order {index}"} for index in range(2000)]
    orders.sort(key=lambda order: order["id"])
    return sum(1 for order in json.loads(json.dumps(orders)) if re.search("7$", order["name"]))


while time.process_time() * 1000 < int(sys.argv[1]):
    sort_orders()
