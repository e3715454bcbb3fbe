"""The WebSocket endpoint: authenticates a connection, sends its frames and selects its close code."""

import asyncio
import contextlib
import logging

import anyio
from starlette.websockets import WebSocket, WebSocketDisconnect

from deferral.model.errors import InvalidArgument
from deferral.model.names import validate_optional_name
from deferral.web.broadcaster import Broadcaster, CloseReason, SendQueue
from deferral.web.dependencies import AppState
from deferral.web.middleware import get_origin_error
from deferral.web.principals import Principal
from deferral.web.tokens import AuthenticationError

log = logging.getLogger("deferral.web")

_SESSION_ENDED = CloseReason(4001, "the session has ended; sign in again")
_TOO_MANY_SOCKETS = CloseReason(
    4029, "this principal has reached sockets_per_principal; close a tab, or poll /api/changes"
)
_DATABASE_UNAVAILABLE = CloseReason(1013, "the database is unavailable; retry later")
_UNSUPPORTED_DATA = CloseReason(1003, "this socket does not accept messages")
_CLIENT_DISCONNECTED = CloseReason(1000, "")
_POLICY_VIOLATION_CODE = 1008

REAUTHENTICATION_INTERVAL_SECONDS = 60.0
_DATABASE_TIMEOUT_SECONDS = 10.0
# A client that has stopped reading blocks the close frame.
_CLOSE_TIMEOUT_SECONDS = 60.0


class WebSocketEndpoint:
    def __init__(self, app_state: AppState) -> None:
        self._app_state = app_state
        # A server may run one event loop per thread, as test clients do.
        self._broadcasters: dict[asyncio.AbstractEventLoop, Broadcaster] = {}

    async def handle_connection(self, socket: WebSocket) -> None:
        if (error := get_origin_error(socket, self._app_state.origins)) is not None:
            log.warning("rejected a WebSocket: %r", error)
            await socket.close(_POLICY_VIOLATION_CODE)
            return
        try:
            tab_id = validate_optional_name(socket.query_params.get("tab_id") or None, "tab_id")
            principal = await self._app_state.get_principal(socket)
        except AuthenticationError, InvalidArgument:
            await socket.close(_POLICY_VIOLATION_CODE)
            return
        with contextlib.suppress(WebSocketDisconnect):
            await self._subscribe_socket(socket, principal, SendQueue(principal.name, tab_id))

    async def _subscribe_socket(self, socket: WebSocket, principal: Principal, queue: SendQueue) -> None:
        loop = asyncio.get_running_loop()
        if loop not in self._broadcasters:
            self._broadcasters[loop] = Broadcaster(self._app_state.database.url, self._app_state.router)
        broadcaster = self._broadcasters[loop]
        if broadcaster.count_subscribers(principal.name) >= self._app_state.sockets_per_principal:
            await _reject_socket(socket, _TOO_MANY_SOCKETS)
            return
        try:
            async with broadcaster.subscribe_queue(queue):
                with anyio.move_on_after(_DATABASE_TIMEOUT_SECONDS) as timeout_scope:
                    await broadcaster.is_ready.wait()
                if timeout_scope.cancelled_caught:
                    await _reject_socket(socket, _DATABASE_UNAVAILABLE)
                else:
                    await self._serve_socket(socket, principal, queue)
        finally:
            if not broadcaster.count_subscribers():
                self._broadcasters.pop(loop).close()

    async def _serve_socket(self, socket: WebSocket, principal: Principal, queue: SendQueue) -> None:
        await socket.accept()
        async with anyio.create_task_group() as task_group:
            task_group.start_soon(_send_frames, socket, queue)
            task_group.start_soon(_close_on_receive, socket, queue)
            task_group.start_soon(self._close_on_session_end, socket, principal, queue)
            reason = await queue.wait_closed()
            task_group.cancel_scope.cancel()
        if reason is not _CLIENT_DISCONNECTED:
            # Some servers raise RuntimeError if the client has already disconnected.
            with contextlib.suppress(RuntimeError), anyio.move_on_after(_CLOSE_TIMEOUT_SECONDS):
                await socket.close(*reason)

    async def _close_on_session_end(self, socket: WebSocket, principal: Principal, queue: SendQueue) -> None:
        principal_name = principal.name
        try:
            with contextlib.suppress(AuthenticationError):
                while principal.name == principal_name:
                    await anyio.sleep(min(principal.remaining_seconds, REAUTHENTICATION_INTERVAL_SECONDS))
                    principal = await self._app_state.get_principal(socket)
        except Exception:
            log.exception("authenticate failed for an open WebSocket of %r", principal_name)
        queue.close(_SESSION_ENDED)


async def _reject_socket(socket: WebSocket, reason: CloseReason) -> None:
    """Accept first: browsers expose a close code to scripts, but not the status of a failed handshake."""
    await socket.accept()
    await socket.close(*reason)


async def _send_frames(socket: WebSocket, queue: SendQueue) -> None:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        while True:
            await socket.send_text(await queue.get_frame())
    queue.close(_CLIENT_DISCONNECTED)


async def _close_on_receive(socket: WebSocket, queue: SendQueue) -> None:
    message = await socket.receive()
    queue.close(_CLIENT_DISCONNECTED if message["type"] == "websocket.disconnect" else _UNSUPPORTED_DATA)
