"""A loopback TCP proxy that injects network faults between a service and a test's PostgreSQL server."""

import contextlib
import socket
import threading

from sqlalchemy import make_url

from tests.support.servers import HOST


class FaultProxy:
    """Forwards connections from `url` to the database at `direct_url`."""

    def __init__(self, direct_url):
        parsed_url = make_url(direct_url)
        self._server_address = HOST, parsed_url.port
        self._server_socket = socket.create_server((HOST, 0))
        self.url = parsed_url.set(port=self._server_socket.getsockname()[1]).render_as_string()
        self._lock = threading.Lock()
        self._sockets = []
        self._listener_sockets = []
        self._is_blocking_connections = self._is_dropping_notifications = False
        self._transaction_marker = None
        self.rejection_count = self.dropped_response_count = 0

    def __enter__(self):
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.block_connections()
        _shut_down_sockets(self._server_socket)
        for open_socket in (self._server_socket, *self._sockets):
            open_socket.close()

    def drop_connections(self):
        """Close the open connections. New connections are still accepted."""
        with self._lock:
            _shut_down_sockets(*self._sockets)

    def block_connections(self):
        """Close the open connections, and reject new ones until `unblock_connections` is called."""
        self._is_blocking_connections = True
        self.drop_connections()

    def unblock_connections(self):
        self._is_blocking_connections = False

    def drop_notifications(self):
        """Close every connection that has sent LISTEN or sends it later."""
        self._is_dropping_notifications = True
        _shut_down_sockets(*self._listener_sockets)

    @property
    def has_listener(self):
        return bool(self._listener_sockets)

    def drop_commit_response(self, marker):
        """Close the connection of the next transaction that contains `marker`, after its commit."""
        self._transaction_marker = marker.encode()

    def _accept_connections(self):
        with contextlib.suppress(OSError):
            while True:
                client_socket, _ = self._server_socket.accept()
                with self._lock:
                    if self._is_blocking_connections:
                        self.rejection_count += 1
                        client_socket.close()
                        continue
                    server_socket = socket.create_connection(self._server_address)
                    self._sockets += client_socket, server_socket
                marker_event = threading.Event()
                for open_socket, forward_data in (
                    (client_socket, self._forward_requests),
                    (server_socket, self._forward_responses),
                ):
                    open_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(
                        target=forward_data, args=(client_socket, server_socket, marker_event), daemon=True
                    ).start()

    def _forward_requests(self, client_socket, server_socket, marker_event):
        with contextlib.suppress(OSError):
            while data := client_socket.recv(1 << 20):
                if b"LISTEN" in data:
                    self._listener_sockets.append(client_socket)
                    if self._is_dropping_notifications:
                        self.rejection_count += 1
                        break
                if self._transaction_marker is not None and self._transaction_marker in data:
                    self._transaction_marker = None
                    marker_event.set()
                server_socket.sendall(data)
        _shut_down_sockets(client_socket, server_socket)

    def _forward_responses(self, client_socket, server_socket, marker_event):
        with contextlib.suppress(OSError):
            while data := server_socket.recv(1 << 20):
                if marker_event.is_set() and b"COMMIT\0" in data:
                    self.dropped_response_count += 1
                    break
                client_socket.sendall(data)
        _shut_down_sockets(client_socket, server_socket)


def _shut_down_sockets(*sockets):
    for open_socket in sockets:
        with contextlib.suppress(OSError):
            open_socket.shutdown(socket.SHUT_RDWR)
