"""A trigger that polls a URL."""

import datetime as dt
import functools
import importlib.util
from collections.abc import Collection
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from deferral.model.clock import SECOND, Duration, to_microseconds
from deferral.model.errors import InvalidArgument, SetupError
from deferral.model.secrets import mask_text
from deferral.triggers.polling import PollingTrigger

if TYPE_CHECKING:
    import ssl

    import httpx

# In bytes. A body of this size fits in an event even if every byte is escaped as JSON.
MAX_BODY_SIZE = 128 * 1024

_PERMANENT_REDIRECT_STATUSES = (301, 308)
# Not 403: object stores return it for a key that does not exist yet.
_UNAUTHENTICATED_STATUSES = (401, 407)
_MAX_RETRY_AFTER_SECONDS = 3600


class HttpTrigger(PollingTrigger):
    """Requests `url` until the response has a 2xx status, or one of `statuses`.

    No response, a 401 or 407, or a redirect that is not followed is a failed poll, and after any other status
    polling continues. A temporary redirect, which may lead to a login page, is followed only with
    `follow_redirects`. The payload is {"status": int, "body": str, "truncated": bool}.
    """

    _logged_status: int | None = None

    def __init__(
        self,
        url: str,
        interval: Duration | None = None,
        max_errors: int | None = None,
        *,
        method: str = "GET",
        headers: dict[str, str] | None = None,
        statuses: Collection[int] | None = None,
        request_timeout: Duration = 30,
        follow_redirects: bool = False,
    ) -> None:
        super().__init__(interval, max_errors)
        url_parts = urlsplit(url)
        if url_parts.scheme not in ("http", "https") or not url_parts.hostname:
            raise InvalidArgument(f"url must be an http:// or https:// URL, not {mask_text(url)!r}")
        if not isinstance(follow_redirects, bool):
            raise InvalidArgument(f"follow_redirects must be True or False, not {follow_redirects!r}")
        if importlib.util.find_spec("httpx") is None:
            raise SetupError('HttpTrigger needs the httpx package: install the "http" extra')
        self.url, self.method, self.headers = url, method, headers
        self.statuses = range(200, 300) if statuses is None else statuses
        self.request_timeout = to_microseconds(request_timeout, "request_timeout") / SECOND
        self.follow_redirects = follow_redirects

    async def poll(self) -> dict[str, Any] | None:
        import anyio
        import httpx

        self._min_delay_seconds = 0
        with anyio.fail_after(self.request_timeout):
            async with httpx.AsyncClient(verify=_get_ssl_context(), timeout=None) as client:
                response = await self._send_request(client)
                try:
                    if response.status_code in self.statuses:
                        return await _read_payload(response)
                finally:
                    await response.aclose()
        self._min_delay_seconds = _parse_retry_after(response.headers)
        self._report_unexpected_status(response)
        return None

    async def _send_request(self, client: httpx.AsyncClient) -> httpx.Response:
        """Return the final response, unread. httpx's own redirects would send `headers` to any origin."""
        import httpx

        request = client.build_request(self.method, self.url, headers=self.headers)
        for _ in range(client.max_redirects + 1):
            response = await client.send(request, stream=True)
            status, redirect = response.status_code, response.next_request
            can_follow = self.follow_redirects or status in _PERMANENT_REDIRECT_STATUSES
            if redirect is None or status in self.statuses or not can_follow:
                return response
            await response.aclose()
            if not _can_forward_headers(request.url, redirect.url):
                redirect = client.build_request(redirect.method, redirect.url)
            request = redirect
        raise httpx.TooManyRedirects(
            f"url redirected more than {client.max_redirects} times", request=request
        )

    def _report_unexpected_status(self, response: httpx.Response) -> None:
        """Raise if the status is a failed poll. Otherwise log it, unless it was the last one logged."""
        import httpx

        status = response.status_code
        summary = f"{response.request.method} {_format_url(response.url)} returned status {status}"
        if response.next_request is not None:
            message = (
                f"{summary}, a temporary redirect to {_format_url(response.next_request.url)}; if that is a "
                "login page, check the credentials in headers, and otherwise pass follow_redirects=True"
            )
        elif status in _UNAUTHENTICATED_STATUSES:
            message = f"{summary}; check the credentials in headers or url"
        else:
            if status != self._logged_status:
                self._logged_status = status
                self.log.info("%s; polling continues", summary)
            return
        raise httpx.HTTPStatusError(message, request=response.request, response=response)


async def _read_payload(response: httpx.Response) -> dict[str, Any]:
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BODY_SIZE:
            break
    text = body[:MAX_BODY_SIZE].decode(response.encoding or "utf-8", "replace")
    return {"status": response.status_code, "body": text, "truncated": len(body) > MAX_BODY_SIZE}


def _can_forward_headers(source: httpx.URL, target: httpx.URL) -> bool:
    """Whether `target` has the origin of `source`, or upgrades it to HTTPS on the default port (None)."""
    is_upgrade = target.scheme == "https" and target.port is None
    is_same_address = (source.host, source.port) == (target.host, target.port)
    return is_same_address and (source.scheme == target.scheme or is_upgrade)


def _parse_retry_after(headers: httpx.Headers) -> float:
    """Return the Retry-After delay in seconds, or 0 if the header is missing or malformed."""
    value = headers.get("Retry-After", "")
    if value.isdecimal():
        delay = float(value)
    elif (retry_date := _parse_http_date(value)) is not None:
        # Relative to the server's clock, which may differ from this host's.
        response_date = _parse_http_date(headers.get("Date", "")) or dt.datetime.now(dt.UTC)
        delay = (retry_date - response_date).total_seconds()
    else:
        return 0
    return min(delay, _MAX_RETRY_AFTER_SECONDS)


def _parse_http_date(value: str) -> dt.datetime | None:
    from email.utils import parsedate_to_datetime

    try:
        date = parsedate_to_datetime(value)
    except ValueError, OverflowError:
        return None
    return date.replace(tzinfo=date.tzinfo or dt.UTC)


def _format_url(url: httpx.URL) -> str:
    """Omit the user info, query and fragment, which may contain credentials."""
    return f"{url.scheme}://{url.netloc.decode()}{url.raw_path.partition(b'?')[0].decode()}"


@functools.cache
def _get_ssl_context() -> ssl.SSLContext:
    """Return a shared context, since loading certificates blocks the event loop for tens of milliseconds."""
    import httpx

    return httpx.create_ssl_context()
