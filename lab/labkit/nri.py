"""Another NRI plugin on the lab's containerd. Independent of the code under test."""

import contextlib
import socket
import struct
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Self

from .cluster import Lab

Fields = dict[int, int | bytes]
STATE_CHANGES = {1: "RunPodSandbox", 6: "StartContainer"}
SUBSCRIBED = 1 << 0 | 1 << 3 | 1 << 5  # those two, and CreateContainer
PLUGIN_SERVICE, RUNTIME_SERVICE = 1, 2
REQUEST, RESPONSE = 1, 2


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def encode(fields: Fields) -> bytes:
    """A protobuf message, from its fields by number."""
    return b"".join(_varint(number << 3) + _varint(value) if isinstance(value, int) else
                    _varint(number << 3 | 2) + _varint(len(value)) + value for number, value in fields.items())


def _take_varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 128:
        return data[at], at + 1
    rest, end = _take_varint(data, at + 1)
    return data[at] & 127 | rest << 7, end


def field(message: bytes, *path: int) -> bytes:
    """A nested field, or b"". An integer comes as its varint."""
    at = 0
    while path and at < len(message):
        tag, start = _take_varint(message, at)
        value, at = _take_varint(message, start)
        if tag & 7 == 2:
            start, at = at, at + value
        if tag >> 3 == path[0]:
            return field(message[start:at], *path[1:])
    return b"" if path else message


class Call(NamedTuple):
    event: str
    pod: str
    container: str
    received: float  # time.perf_counter()
    answered: float


class Plugin:
    """Use in a with block. `adjust` gives the ContainerAdjustment for each CreateContainerRequest."""

    def __init__(self, lab: Lab, index: str, name: str, adjust: Callable[[bytes], bytes] = lambda _: b"") -> None:
        self.calls: list[Call] = []
        self._adjust = adjust
        self._synchronized = threading.Event()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(f"/proc/{(lab.dir / 'ns.pid').read_text().split()[0]}/root/run/nri/nri.sock")
        self._thread = threading.Thread(target=self._serve)
        self._send(RUNTIME_SERVICE, 1, REQUEST, {1: b"nri.pkg.api.v1alpha1.Runtime", 2: b"RegisterPlugin",
                                                 3: encode({1: name.encode(), 2: index.encode()})})

    def __enter__(self) -> Self:
        self._thread.start()
        assert self._synchronized.wait(60), "containerd did not take the plugin"
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.closing(self._socket):
            self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()

    def _send(self, channel: int, stream: int, kind: int, fields: Fields) -> None:
        body = encode(fields)
        self._socket.sendall(struct.pack(">IIIIBx", channel, len(body) + 10, len(body), stream, kind) + body)

    def _answer(self, stream: int, request: bytes, received: float) -> None:
        method, payload = field(request, 2).decode(), field(request, 3)
        event, shift, reply = method, 0, b""
        if method == "Configure":
            reply = encode({2: SUBSCRIBED})
        elif method == "CreateContainer":
            reply = encode({1: self._adjust(payload)})
        elif method == "StateChange":
            event, shift = STATE_CHANGES[field(payload, 1)[0]], 1
        if method not in ("Configure", "Synchronize"):
            self.calls.append(Call(event, field(payload, 1 + shift, 2).decode(), field(payload, 2 + shift, 3).decode(),
                                   received, time.perf_counter()))
        self._send(PLUGIN_SERVICE, stream, RESPONSE, {1: b"", 2: reply})
        if method == "Synchronize":
            self._synchronized.set()

    def _serve(self) -> None:
        pending = b""
        with self._socket.makefile("rb") as trunk, contextlib.suppress(ConnectionError):
            while header := trunk.read(8):
                channel, size = struct.unpack(">II", header)
                piece = trunk.read(size)
                pending += piece if channel == PLUGIN_SERVICE else b""
                if len(pending) >= 10 and len(pending) == 10 + int.from_bytes(pending[:4]):
                    self._answer(int.from_bytes(pending[4:8]), pending[10:], time.perf_counter())
                    pending = b""
