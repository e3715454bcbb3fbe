"""Origin checks and security headers for every request."""

from collections.abc import Iterable

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deferral.model.errors import SetupError

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _CONTENT_SECURITY_POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def normalize_origins(origins: Iterable[str] | str) -> frozenset[str]:
    """Validate `origins`, and return them in the format of a browser's Origin header."""
    normalized_origins = set()
    for origin in [origins] if isinstance(origins, str) else origins:
        scheme, _, host = origin.strip().lower().rstrip("/").partition("://")
        if scheme not in _DEFAULT_PORTS or not host or set(host) & set("/*?#@, "):
            raise SetupError(
                f"an origin must be a scheme and a host, such as https://jobs.example.com, not {origin!r}"
            )
        normalized_origins.add(f"{scheme}://{host.removesuffix(_DEFAULT_PORTS[scheme])}")
    return frozenset(normalized_origins)


def get_origin_error(connection: HTTPConnection, allowed_origins: frozenset[str]) -> str | None:
    """Return an error message for a disallowed cross-origin request. Scripts cannot set these headers."""
    origin, fetch_site = connection.headers.get("origin"), connection.headers.get("sec-fetch-site")
    if origin in allowed_origins or fetch_site in ("same-origin", "none"):
        return None
    if fetch_site is None:
        host = connection.headers.get("host", "").lower()
        # Behind a TLS-terminating proxy, a request from an https origin has the scheme http.
        schemes = ["https"] if connection.scope["scheme"] in ("https", "wss") else ["https", "http"]
        if origin is None or origin in [f"{scheme}://{host}" for scheme in schemes]:
            return None
    origin_name = origin or "another site"
    return f"cross-origin request from {origin_name:.200} rejected; add it to origins to allow it"


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, origins: frozenset[str]) -> None:
        self._app, self._origins = app, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = list(message.get("headers", ()))
                # Static files are revalidated on each use, so that an upgrade never mixes two versions.
                cache_control = b"no-cache" if b"etag" in dict(headers) else b"no-store"
                headers += [*_SECURITY_HEADERS, (b"cache-control", cache_control)]
                message = {**message, "headers": headers}
            await send(message)

        is_write = scope["method"] not in ("GET", "HEAD")
        error = get_origin_error(HTTPConnection(scope), self._origins) if is_write else None
        app = self._app if error is None else JSONResponse({"detail": error}, 403)
        await app(scope, receive, send_with_headers)
