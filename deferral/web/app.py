"""The ASGI application factory and its error handlers."""

import contextlib
import logging
import weakref
from collections.abc import AsyncIterator, Iterable, Mapping

import sqlalchemy as sa
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from deferral.authoring.operator import validate_integer
from deferral.model.errors import Conflict, DeferralError, InvalidArgument, TaskNotFound
from deferral.store.callback_urls import CallbackExpired
from deferral.store.change_feed import CursorExpired
from deferral.store.database import Database
from deferral.web import tokens
from deferral.web.channels import ChannelRouter, SubscriptionPolicy
from deferral.web.dependencies import AppState, Authenticator, build_token_authenticator
from deferral.web.middleware import SecurityMiddleware, normalize_origins
from deferral.web.routes import actions, callbacks, runs, schedules, system, tasks
from deferral.web.routes.websocket import WebSocketEndpoint
from deferral.web.serializers import build_json_response

log = logging.getLogger("deferral.web")

_ERROR_STATUS_CODES = {
    InvalidArgument: 400,
    tokens.AuthenticationError: 401,
    TaskNotFound: 404,
    CallbackExpired: 410,
    Conflict: 409,
    CursorExpired: 410,
}


def create_app(
    url: str | sa.URL | None = None,
    *,
    authenticate: Authenticator | None = None,
    policies: Mapping[str, SubscriptionPolicy] | None = None,
    origins: Iterable[str] = (),
    secret: str | None = None,
    sockets_per_principal: int = 64,
) -> FastAPI:
    """Create an ASGI application that runs standalone or mounted under any prefix, without lifespan events.

    `authenticate(connection)`, which may be async, returns a `Principal` or None. Without it, requests need
    a token signed with `secret`, by default $DEFERRAL_WEB_SECRET. `policies` are keyed by a class's stored
    name. `origins` are the additional origins that may send write requests and open WebSockets.
    """
    if authenticate is not None and secret is not None:
        raise InvalidArgument("secret signs the built-in tokens, which authenticate replaces; pass only one")
    app = FastAPI(title="deferral", openapi_url=None, lifespan=_close_database_on_shutdown)
    if authenticate is None:
        secret = tokens.resolve_secret(secret)
        authenticate = build_token_authenticator(secret)
        app.include_router(system.build_sign_in_router(secret))
    app_state = app.state.deferral = AppState(
        Database(url),
        ChannelRouter(policies or {}),
        authenticate,
        secret is not None,
        normalize_origins(origins),
        validate_integer(sockets_per_principal, "sockets_per_principal", 1),
    )
    weakref.finalize(app, app_state.database.close).atexit = False
    for router in (tasks.router, actions.router, runs.router, schedules.router, system.router):
        app.include_router(router)
    app.include_router(callbacks.router)
    app.router.add_websocket_route("/ws", WebSocketEndpoint(app_state).handle_connection)
    app.mount("/static", StaticFiles(directory=system.STATIC_DIRECTORY))
    app.add_middleware(SecurityMiddleware, origins=app_state.origins)
    app.exception_handler(DeferralError)(_handle_deferral_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    return app


@contextlib.asynccontextmanager
async def _close_database_on_shutdown(app: FastAPI) -> AsyncIterator[None]:
    with contextlib.closing(app.state.deferral.database):
        yield


async def _handle_deferral_error(_: Request, error: DeferralError) -> Response:
    for error_type, status_code in _ERROR_STATUS_CODES.items():
        if isinstance(error, error_type):
            response = build_json_response({"detail": str(error)}, status_code)
            if status_code == 401:
                response.headers["www-authenticate"] = "Bearer"
            return response
    # The remaining errors identify the database, so they are logged and not sent to the client.
    log.warning("%s", error)
    return build_json_response({"detail": "the server cannot use its database; see the server log"}, 503)


async def _handle_validation_error(_: Request, error: RequestValidationError) -> Response:
    message = "; ".join(f"{detail['loc'][-1]}: {detail['msg']}" for detail in error.errors())
    return build_json_response({"detail": message}, 400)
