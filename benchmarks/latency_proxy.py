"""A loopback proxy that delays each request to PostgreSQL. Arguments: PORT TARGET_PORT DELAY_SECONDS."""

import contextlib
import socket
import sys
import threading
import time


def _forward_data(source, sink, delay):
    with contextlib.suppress(OSError), source:
        while data := source.recv(1 << 22):
            # A large chunk continues a request that has already been delayed.
            if delay and len(data) < 1 << 16:
                time.sleep(delay)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def main(port, target_port, delay):
    listener = socket.create_server(("127.0.0.1", int(port)))
    print("ready")
    while True:
        client_socket = listener.accept()[0]
        server_socket = socket.create_connection(("127.0.0.1", int(target_port)))
        for connection in (client_socket, server_socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for arguments in ((client_socket, server_socket, float(delay)), (server_socket, client_socket, 0)):
            threading.Thread(target=_forward_data, args=arguments, daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
