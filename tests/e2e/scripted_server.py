"""A loopback HTTP server that hands each request to the test, which answers it as badly as it likes."""

import copy
import http.server
import json
import queue
import ssl
import threading
import time
import urllib.parse

from labkit.tools import run


def make_certificate(directory, name, names=None, signer=None):
    """NAME.crt and NAME.key, signed by themselves or by the certificate named `signer`."""
    signing = ["-CA", directory / f"{signer}.crt", "-CAkey", directory / f"{signer}.key"] if signer else []
    extension = ["-addext", f"subjectAltName={names}"] if names else []
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
         f"/CN={name}", "-keyout", directory / f"{name}.key", "-out", directory / f"{name}.crt", *signing, *extension])


class Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        self.arrived = time.monotonic()
        self.over = threading.Event()
        exchange = copy.copy(self)  # the connection's next request reuses self
        self.server.exchanges.append(exchange)
        self.server.answer(exchange)
        self.over.wait()
        self.close_connection = exchange.close_connection

    do_GET = do_POST = do_PATCH = do_DELETE = do_CONNECT = serve

    def log_message(self, *_):
        pass

    def client_name(self):
        return self.connection.getpeercert()["subject"][0][0][1]

    def begin(self, status=200, headers=None):
        self.send_response(status)
        for name, value in {"Transfer-Encoding": "chunked", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        return self

    def write(self, data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n"
        if data:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        return self

    def end(self):
        self.wfile.write(b"0\r\n\r\n")
        self.over.set()

    def reply(self, status=200, body=b"{}", headers=None):
        self.begin(status, headers).write(body).end()
        return self

    def hang_up(self):
        self.close_connection = True
        self.over.set()


class ScriptedServer(http.server.ThreadingHTTPServer):
    """With a `certificate` (a path without its suffix) it speaks TLS, and takes clients signed by `client_ca`.
    Requests wait for take(), unless there is a function to `answer` them."""

    def __init__(self, certificate=None, client_ca=None, answer=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.waiting, self.exchanges = queue.Queue(), []
        self.answer = answer or self.waiting.put
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(f"{certificate}.crt", f"{certificate}.key")
            if client_ca:
                tls.verify_mode = ssl.CERT_OPTIONAL
                tls.load_verify_locations(client_ca)
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        for exchange in self.exchanges:
            exchange.hang_up()
        self.server_close()

    def handle_error(self, *_):
        """Clients that refuse the certificate or leave early are the point."""

    def take(self):
        return self.waiting.get(timeout=60)
