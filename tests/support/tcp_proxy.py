"""A TCP proxy between two loopback ports, standing in for a DNS name or a slow link."""

import socket
import threading
import time
from contextlib import suppress


class TcpProxy:
    """Changing `target_port` affects only new connections, as a change in DNS does.

    `upload_rate` is in bytes per second, shared by all connections. A connection is closed when
    its client sends `rejected_bytes`. `request_lines` collects the first line of HTTP requests.
    """

    def __init__(self, target_port):
        self.target_port = target_port
        self.upload_rate = self.rejected_bytes = None
        self.request_lines = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._link_lock, self._link_free_at = threading.Lock(), 0
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        address = "127.0.0.1", self.target_port
        with suppress(OSError), client, socket.create_connection(address) as server:
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._forward, args=[server, client], daemon=True).start()
            self._forward(client, server, is_upload=True)

    def _forward(self, source, destination, is_upload=False):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_upload:
                    if (line := data.partition(b"\r\n")[0]).endswith(b" HTTP/1.1"):
                        self.request_lines.append(line.decode())
                    if self.rejected_bytes and self.rejected_bytes in data:
                        break
                    self._throttle(len(data))
                destination.sendall(data)
        for each in source, destination:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _throttle(self, byte_count):
        if rate := self.upload_rate:
            with self._link_lock:
                now = time.monotonic()
                self._link_free_at = max(self._link_free_at, now) + byte_count / rate
                delay = self._link_free_at - now
            time.sleep(delay)
