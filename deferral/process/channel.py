"""Typed messages between processes, marshalled in frames that are prefixed with their length.

A message is a `NamedTuple` of plain values and other messages. Unlike pickle, marshal rejects any other type
in the sender, so a user's class is never imported by the receiver.
"""

import annotationlib
import functools
import itertools
import marshal
import pkgutil
import socket
import threading
import typing
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from deferral.process.reactor import Reactor

type Message = tuple[Any, ...]

_READ_SIZE = 64 * 1024
_HEADER_SIZE = 4
# The receiver can handle a frame only once all of it has arrived.
_MAX_FRAME_MESSAGE_COUNT = 64
_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})
_resolve_type: Callable[[str], Any] = functools.cache(pkgutil.resolve_name)


@functools.cache
def _get_type_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


@functools.cache
def _get_nested_indexes(cls: type) -> list[int]:
    """Return the indexes of the fields that may hold a message, so that no other field is inspected."""
    annotations = annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF).values()
    return [
        index
        for index, annotation in enumerate(annotations)
        if not _SCALAR_TYPES.issuperset(typing.get_args(annotation) or [annotation])
    ]


def _encode_message(message: Message) -> tuple[str, list[Any]]:
    cls: type = type(message)
    fields = [*message]
    for index in _get_nested_indexes(cls):
        if isinstance(fields[index], tuple):
            fields[index] = _encode_message(fields[index])
    return _get_type_name(cls), fields


def _decode_message(type_name: str, fields: list[Any]) -> Message:
    cls: type = _resolve_type(type_name)
    for index in _get_nested_indexes(cls):
        if type(fields[index]) is tuple:
            fields[index] = _decode_message(*fields[index])
    return tuple.__new__(cls, fields)


def _encode_frames(messages: Sequence[Message]) -> bytearray:
    frames = bytearray()
    for start in range(0, len(messages), _MAX_FRAME_MESSAGE_COUNT):
        body = marshal.dumps([*map(_encode_message, messages[start : start + _MAX_FRAME_MESSAGE_COUNT])])
        frames += len(body).to_bytes(_HEADER_SIZE) + body
    return frames


class _FrameDecoder:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self.messages: deque[Message] = deque()

    def feed_bytes(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= (frame_end := _HEADER_SIZE + int.from_bytes(buffer[:_HEADER_SIZE])):
            self.messages += itertools.starmap(_decode_message, marshal.loads(buffer[_HEADER_SIZE:frame_end]))
            del buffer[:frame_end]


class BlockingChannel:
    """Any thread may send. Only one thread at a time may receive."""

    def __init__(self, fd: int) -> None:
        self.socket = socket.socket(fileno=fd)
        self.socket.setblocking(True)  # an app may have set a default timeout
        self.socket.set_inheritable(False)
        self._decoder = _FrameDecoder()
        self._send_lock = threading.RLock()

    def send(self, message: Message) -> None:
        data = _encode_frames([message])
        with self._send_lock:
            self.socket.sendall(data)

    def receive(self) -> Message:
        """Raises `EOFError` if the other end is closed."""
        while not self._decoder.messages:
            self._read_socket()
        return self._decoder.messages.popleft()

    def receive_available_messages(self) -> list[Message]:
        """The socket must be readable."""
        self._read_socket()
        messages = list(self._decoder.messages)
        self._decoder.messages.clear()
        return messages

    def _read_socket(self) -> None:
        try:
            data = self.socket.recv(_READ_SIZE)
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        self._decoder.feed_bytes(data)


class NonBlockingChannel:
    """A non-blocking channel, so an unresponsive child process cannot stall its parent's loop."""

    def __init__(
        self,
        reactor: Reactor,
        connected_socket: socket.socket,
        on_message: Callable[[Message], None],
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self._reactor, self._socket = reactor, connected_socket
        self._on_message, self._on_close = on_message, on_close
        self._decoder = _FrameDecoder()
        self._send_buffer = bytearray()
        self.is_closed = False
        connected_socket.setblocking(False)
        reactor.register(connected_socket.fileno(), self._handle_readable)

    def send(self, *messages: Message) -> None:
        """Messages to a process that has exited are discarded."""
        if self.is_closed:
            return
        data = _encode_frames(messages)
        if self._send_buffer:
            self._send_buffer += data
        elif (sent_size := self._write_socket(data)) < len(data):
            self._send_buffer += memoryview(data)[sent_size:]
            self._reactor.register(self._socket.fileno(), self._handle_readable, self._handle_writable)

    def _write_socket(self, data: bytes | bytearray) -> int:
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)

    def _handle_writable(self) -> None:
        del self._send_buffer[: self._write_socket(self._send_buffer)]
        if not self._send_buffer:
            self._reactor.register(self._socket.fileno(), self._handle_readable)

    def _handle_readable(self) -> None:
        self.read_messages(max_read_count=4)

    def read_messages(self, max_read_count: int = 16) -> None:
        """Handle the messages that have arrived. The default reads more than a socket's buffer holds."""
        for _ in range(max_read_count):
            try:
                data = b"" if self.is_closed else self._socket.recv(_READ_SIZE)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                if not self.is_closed:
                    self.close()
                    self._on_close()
                return
            self._decoder.feed_bytes(data)
            while self._decoder.messages:
                self._on_message(self._decoder.messages.popleft())
            if len(data) < _READ_SIZE:
                return

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._reactor.unregister(self._socket.fileno())
            self._socket.close()
