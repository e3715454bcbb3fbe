"""Application state, and the FastAPI dependencies that authenticate and parse a request."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request

from deferral.model.codec import MAX_VALUE_SIZE, MIB
from deferral.model.errors import InvalidArgument, TaskNotFound
from deferral.store import queries
from deferral.store.backends.base import Connection
from deferral.store.database import Database
from deferral.store.search import SearchIndex
from deferral.store.state_counts import StateCountCache
from deferral.web import cookies, tokens
from deferral.web.channels import ChannelRouter
from deferral.web.principals import Principal
from deferral.web.tokens import AuthenticationError

type Authenticator = Callable[[HTTPConnection], Principal | Awaitable[Principal | None] | None]


@dataclass(frozen=True)
class AppState:
    database: Database
    router: ChannelRouter
    authenticate: Authenticator
    uses_builtin_tokens: bool
    origins: frozenset[str]
    sockets_per_principal: int
    count_cache: StateCountCache = field(default_factory=StateCountCache)
    search_index: SearchIndex = field(default_factory=SearchIndex)

    async def get_principal(self, connection: HTTPConnection) -> Principal:
        """Raise `AuthenticationError` if `connection` has no principal, or an expired one."""
        callback_result: object
        if inspect.iscoroutinefunction(self.authenticate):
            callback_result = self.authenticate(connection)
        else:  # a synchronous callback may block on I/O
            callback_result = await run_in_threadpool(self.authenticate, connection)
        principal = await callback_result if inspect.isawaitable(callback_result) else callback_result
        if principal is None:
            raise AuthenticationError("the request is not authenticated; sign in")
        if not isinstance(principal, Principal):
            raise TypeError(f"authenticate must return a Principal or None, not {type(principal).__name__}")
        if principal.remaining_seconds <= 0:
            raise AuthenticationError("the session has expired; sign in again")
        return principal


def build_token_authenticator(secret: str) -> Authenticator:
    async def authenticate(connection: HTTPConnection) -> Principal:
        scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        token = credentials.strip() if is_bearer else cookies.read_token(connection)
        if not token:
            raise AuthenticationError(
                f"send a token, as a bearer header or the cookie {cookies.SHARED_COOKIE_NAME}"
            )
        return tokens.verify_token(token, secret)

    return authenticate


async def _get_app_state(connection: HTTPConnection) -> AppState:
    app_state: AppState = connection.app.state.deferral
    return app_state


async def _get_principal(
    connection: HTTPConnection, expected_principal: str | None = None, expected_admin: bool | None = None
) -> Principal:
    """Tabs share a cookie, so a page passes the principal that it displays, in case another has signed in."""
    principal = await (await _get_app_state(connection)).get_principal(connection)
    if expected_principal not in (None, principal.name) or expected_admin not in (None, principal.admin):
        raise HTTPException(
            412, "the signed-in principal does not match expected_principal or expected_admin"
        )
    return principal


async def _require_admin(principal: Annotated[Principal, Depends(_get_principal)]) -> Principal:
    if not principal.admin:
        raise HTTPException(403, "this route requires an admin principal")
    return principal


async def _read_json_body(request: Request) -> Any:
    """Return None for an empty body. Routes read bodies only here, so the size limit covers them all."""
    size_message = f"the body exceeds {MAX_VALUE_SIZE // MIB} MiB; send a reference to the data"
    if int(request.headers.get("content-length", 0)) > MAX_VALUE_SIZE:
        raise HTTPException(413, size_message)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_VALUE_SIZE:
            raise HTTPException(413, size_message)
    try:
        # json.loads would recurse to the stack limit on a deeply nested body. A garbage collection at that
        # depth makes the finalizers of unrelated objects fail.
        return from_json(body.decode("utf-8-sig")) if body.strip() else None
    except ValueError as error:
        raise InvalidArgument(f"the body must be UTF-8 JSON, or empty: {error}") from None


AppStateDependency = Annotated[AppState, Depends(_get_app_state)]
CurrentPrincipal = Annotated[Principal, Depends(_get_principal)]
AdminPrincipal = Annotated[Principal, Depends(_require_admin)]
JsonBody = Annotated[Any, Depends(_read_json_body)]
TryNumber = Annotated[int | None, Query(ge=1, lt=2**31)]


def require_visible_task(connection: Connection, id: int, principal: Principal) -> None:
    """Raise the same error for another principal's task as for a missing one, to hide that it exists."""
    if not (0 <= id < 2**63 and queries.is_task_visible(connection, id, principal.subscriber_filter)):
        raise TaskNotFound(f"there is no task {id}")
