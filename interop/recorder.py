"""Stands between an SDK and the server, and adds up what the SDK sent with none of the server's code."""

import gzip
import io
import json
import re
import subprocess
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass
from email.parser import BytesParser
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Upload:
    path: str
    content_type: str
    body: bytes
    status: int
    reply: bytes

    def parts(self) -> dict[str, bytes]:
        form = BytesParser().parsebytes(f"Content-Type: {self.content_type}\r\n\r\n".encode() + self.body)
        return {
            str(part.get_param("name", header="content-disposition")): bytes(part.get_payload(decode=True))
            for part in form.walk()
            if not part.is_multipart()
        }

    def totals(self) -> Counter[str]:
        """The weight of each type, by Flamekeep's name for it."""
        if self.path.startswith("/push"):
            return sum((pprof_totals(profile, "") for profile in fields(plain(self.body), 1, 2, 1)), Counter())
        if self.path.startswith("/v1development"):
            return otlp_totals(plain(self.body))
        if not self.content_type.startswith("multipart"):
            return pprof_totals(self.body, "")
        parts = self.parts()
        if "jfr" in parts:
            return jfr_totals(parts["jfr"])
        return pprof_totals(parts["profile"], "mutex" if b"mutex_" in parts.get("sample_type_config", b"") else "block")


class Recorder(ThreadingHTTPServer):
    daemon_threads = False

    def __init__(self, server_url: str) -> None:
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.behind = urlsplit(server_url).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.uploads: list[Upload] = []
        threading.Thread(target=self.serve_forever).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Forwarder(BaseHTTPRequestHandler):
    server: Recorder

    def do_POST(self) -> None:
        body = self.read_body()
        headers = {name: value for name, value in self.headers.items() if name.lower() != "transfer-encoding"}
        connection = HTTPConnection(self.server.behind)
        connection.request("POST", self.path, body, headers)
        response = connection.getresponse()
        upload = Upload(self.path, self.headers["Content-Type"], body, response.status, response.read())
        self.server.uploads.append(upload)
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(upload.reply)

    def read_body(self) -> bytes:
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body


def plain(data: bytes) -> bytes:
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def varint(stream: io.BytesIO) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def fields(message: bytes, *path: int) -> list[bytes]:
    """What a protobuf message holds at a path of field numbers, still encoded."""
    if not path:
        return [message]
    stream, found = io.BytesIO(message), []
    while stream.tell() < len(message):
        number, wire_type = divmod(varint(stream), 8)
        if wire_type == 0:
            start, _ = stream.tell(), varint(stream)
            value = message[start : stream.tell()]
        else:
            value = stream.read(varint(stream) if wire_type == 2 else {1: 8, 5: 4}[wire_type])
        if number == path[0]:
            found += fields(value, *path[1:])
    return found


def otlp_totals(request: bytes) -> Counter[str]:
    """The Java agent's request has one profile, of nanoseconds, and each sample's values in field 4."""
    values = b"".join(fields(request, 1, 2, 2, 2, 4))
    stream, total = io.BytesIO(values), 0
    while stream.tell() < len(values):
        total += varint(stream)
    return Counter(cpu=total)


def printed_by(command: list[str], data: bytes) -> str:
    with tempfile.NamedTemporaryFile(suffix=".jfr" if command[0] == "jfr" else "") as file:
        file.write(plain(data))
        file.flush()
        return subprocess.run([*command, file.name], check=True, capture_output=True, text=True).stdout


def pprof_totals(profile: bytes, contention: str) -> Counter[str]:
    text = printed_by(["go", "tool", "pprof", "-raw", "-symbolize=none"], profile)
    header, _, samples = text.partition("Samples:\n")[2].partition("\nLocations")[0].partition("\n")
    renamed = {"contentions": f"{contention}_count", "delay": f"{contention}_duration"}
    names = [renamed.get(name, name) for name in re.findall(r"(\w+)/", header)]
    totals: Counter[str] = Counter()
    for values in re.findall(r"^([ \d]+):", samples, re.MULTILINE):
        totals.update(dict(zip(names, map(int, values.split()), strict=True)))
    del totals["samples"]
    return totals


def jfr_totals(recording: bytes) -> Counter[str]:
    events = "jdk.ExecutionSample,jdk.ObjectAllocationInNewTLAB,jdk.JavaMonitorEnter"
    printed = printed_by(["jfr", "print", "--json", "--stack-depth", "1", "--events", events], recording)
    totals: Counter[str] = Counter()
    for event in json.loads(printed)["recording"]["events"]:
        match event["type"]:
            case "jdk.ExecutionSample":
                # The agent samples every 10 ms.
                totals.update(cpu=10_000_000)
            case "jdk.ObjectAllocationInNewTLAB":
                totals.update(alloc_in_new_tlab_objects=1, alloc_in_new_tlab_bytes=event["values"]["tlabSize"])
            case "jdk.JavaMonitorEnter":
                totals.update(mutex_count=1)
    return totals
