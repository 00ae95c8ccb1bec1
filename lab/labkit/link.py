"""Many writes to an API server, without the handshake that each Lab.request() costs it."""

import http.client
import json
import ssl
from collections.abc import Container

from .cluster import MERGE_PATCH, Lab
from .tools import Json


class Link(http.client.HTTPSConnection):
    def __init__(self, lab: Lab) -> None:
        tls = ssl.create_default_context(cafile=lab.dir / "pki/ca.crt")
        tls.load_cert_chain(lab.dir / "pki/admin.crt", lab.dir / "pki/admin.key")
        super().__init__(lab.address, context=tls)
        self.lab = lab

    def connect(self) -> None:
        with self.lab.network():
            super().connect()

    def call(self, method: str, path: str, body: Json | None = None, tolerated: Container[int] = ()) -> bool:
        """Whether it succeeded. It may fail only with a tolerated status."""
        self.request(method, path, json.dumps(body) if body else None,
                     {"Content-Type": MERGE_PATCH if method == "PATCH" else "application/json",
                      "Accept": "application/vnd.kubernetes.protobuf"})
        reply = self.getresponse()
        text = reply.read()
        assert reply.status < 300 or reply.status in tolerated, f"{method} {path}: {reply.status} {text!r}"
        return reply.status < 300
