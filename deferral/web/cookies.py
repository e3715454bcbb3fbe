"""The cookie that stores a built-in token."""

import zlib

from starlette.requests import HTTPConnection
from starlette.responses import Response

# Accepted by every server, for programs that set the cookie themselves.
SHARED_COOKIE_NAME = "deferral_token"
# The cookie outlives its token, so that the sign-in form can report the expiry.
_GRACE_PERIOD_SECONDS = 7 * 86_400
# Browsers cap a cookie's lifetime at 400 days.
_MAX_AGE_SECONDS = 400 * 86_400


def get_cookie_name(connection: HTTPConnection) -> str:
    """Return a name for this port and prefix, because browsers send a host's cookies to all of its ports."""
    host = connection.headers.get("x-forwarded-host") or connection.headers.get("host", "")
    port = host.partition(",")[0].rpartition("]")[2].partition(":")[2]
    address = f"{port}{connection.scope.get('root_path', '')}"
    return f"{SHARED_COOKIE_NAME}_{zlib.crc32(address.encode()):08x}"


def read_token(connection: HTTPConnection) -> str | None:
    return connection.cookies.get(get_cookie_name(connection)) or connection.cookies.get(SHARED_COOKIE_NAME)


def store_token(connection: HTTPConnection, response: Response, token: str, lifetime_seconds: float) -> None:
    max_age = int(min(lifetime_seconds + _GRACE_PERIOD_SECONDS, _MAX_AGE_SECONDS))
    _set_cookie(connection, response, get_cookie_name(connection), token, max_age)


def delete_token(connection: HTTPConnection, response: Response) -> None:
    for name in (get_cookie_name(connection), SHARED_COOKIE_NAME):
        _set_cookie(connection, response, name, "", 0)


def _set_cookie(connection: HTTPConnection, response: Response, name: str, value: str, max_age: int) -> None:
    response.set_cookie(
        name,
        value,
        max_age=max_age,
        path=connection.scope.get("root_path") or "/",
        secure=connection.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )
