"""Handles the supervisor requests of a subprocess that has Airflow, as in `ExternalPythonOperator`."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator
from typing import Any

import msgspec
from airflow.sdk.execution_time import comms

from deferral.airflow.supervisor import build_request_error, register_secret

_FD_VARIABLE = "__AIRFLOW_SUPERVISOR_FD"
_LENGTH_SIZE = 4
_STDERR_FD = 2


@contextlib.contextmanager
def serve_subprocess_requests() -> Iterator[None]:
    """Without this socket, the script that Airflow generates fails before it calls the function."""
    server_socket, client_socket = socket.socketpair()
    with server_socket, client_socket:
        client_socket.set_inheritable(True)
        thread = threading.Thread(target=_serve_requests, args=[server_socket], name="deferral-supervisor")
        thread.start()
        try:
            os.environ[_FD_VARIABLE] = str(client_socket.fileno())
            yield
        finally:
            os.environ.pop(_FD_VARIABLE, None)
            server_socket.shutdown(socket.SHUT_RDWR)
            thread.join()


def _serve_requests(server_socket: socket.socket) -> None:
    """A frame is a length and a MessagePack array: `[id, body]`, to which a response adds an error."""
    with server_socket.makefile("rb") as stream, contextlib.suppress(OSError, msgspec.DecodeError):
        while length := int.from_bytes(stream.read(_LENGTH_SIZE)):
            id, request, *_ = msgspec.msgpack.decode(stream.read(length))
            response: dict[str, Any] = {}
            fds = []
            match request["type"]:
                case "ResendLoggingFD":
                    fds = [_STDERR_FD]
                    response["body"] = {"type": "SentFDs", "fds": fds}
                case "MaskSecret":
                    register_secret(request["value"], request.get("name"))
                case request_name:
                    detail = {"message": str(build_request_error(request_name))}
                    response["error"] = comms.ErrorResponse(detail=detail).model_dump(mode="json")
            socket.send_fds(server_socket, [comms._ResponseFrame(id, **response).as_bytes()], fds)
