"""A loopback TCP relay that can stall, go silent or hang up, as load balancers do. TLS and HTTP/2 pass through."""

import contextlib
import select
import socket
import threading


class Relay:
    """Make it inside `with lab.network():`; its threads then stay on that network."""

    def __init__(self, host, port=443):
        self.target = (host, port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.accepted = 0
        self._silent_up_to = 0  # connections with this number or a lower one carry nothing
        self._cut_up_to = 0
        self._closed = False
        self.flowing = threading.Event()  # clear it to hold every byte back
        self.flowing.set()
        self._threads = [threading.Thread(target=self._accept)]
        self._threads[0].start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        self.flowing.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self.listener.close()

    def silence(self):
        """The connections so far stay open and never carry another byte; new ones work."""
        self._silent_up_to = self.accepted

    def cut(self):
        """Closes the connections so far."""
        self._cut_up_to = self.accepted

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.accepted += 1
                self._threads.append(threading.Thread(target=self._carry, args=(client, self.accepted)))
                self._threads[-1].start()

    def _carry(self, client, number):
        with contextlib.suppress(OSError), client, socket.create_connection(self.target) as server:
            other = {client: server, server: client}
            while not self._closed and number > self._cut_up_to:
                for ready in select.select(list(other), [], [], 0.1)[0]:
                    if not (data := ready.recv(65536)):
                        return
                    self.flowing.wait()
                    if number > self._silent_up_to:
                        other[ready].sendall(data)
