"""The built-in triggers, tested against real files and a real loopback server."""

import asyncio
import contextlib
import http.server
import threading

import httpx
import pytest

from deferral import InvalidArgument, TriggerEvent
from deferral.sql.trigger import QueryTrigger
from deferral.triggers import FileTrigger, HttpTrigger, PollingTrigger
from deferral.triggers.http import _can_forward_headers
from tests.support.servers import HOST


def get_first_payload(trigger):
    async def read_first_event():
        async for event in trigger.run():
            return event.payload

    return asyncio.run(read_first_event())


class ScriptedTrigger(PollingTrigger):
    def __init__(self, *poll_results, **kwargs):
        super().__init__(interval=0, **kwargs)
        self.poll_results = list(poll_results)

    async def poll(self):
        poll_result = self.poll_results.pop(0)
        if isinstance(poll_result, Exception):
            raise poll_result
        return poll_result


@pytest.mark.parametrize(("poll_result", "payload"), [("done", "done"), (0, 0), (TriggerEvent(None), None)])
def test_polling_continues_after_none_and_false(poll_result, payload):
    assert get_first_payload(ScriptedTrigger(None, False, poll_result, "unused")) == payload


def test_successful_poll_resets_error_count():
    error = OSError("unavailable")
    assert (
        get_first_payload(ScriptedTrigger(error, error, None, error, error, "done", max_errors=2)) == "done"
    )


def test_trigger_fails_when_errors_exceed_max_errors():
    with pytest.raises(OSError, match="third"):
        get_first_payload(ScriptedTrigger(OSError(), OSError(), OSError("third"), "done", max_errors=2))


def test_subclass_attributes_set_polling_defaults():
    class CustomDefaultsTrigger(PollingTrigger):
        interval = 60
        max_errors = 10

    assert (CustomDefaultsTrigger().interval, CustomDefaultsTrigger().max_errors) == (60, 10)
    assert CustomDefaultsTrigger(interval=1).interval == 1


def test_built_in_triggers_default_to_error_timeout():
    query_trigger = QueryTrigger(conn_id="warehouse", query_id="1", interval=5)
    triggers = [FileTrigger("orders.csv"), HttpTrigger(f"http://{HOST}/"), query_trigger]
    assert [trigger.max_errors for trigger in triggers] == [None, None, None]


def test_file_trigger_returns_sorted_glob_matches(tmp_path):
    trigger = FileTrigger(tmp_path / "**" / "*.csv")
    (tmp_path / "notes.txt").touch()
    assert asyncio.run(trigger.poll()) is None

    (tmp_path / "in").mkdir()
    files = [tmp_path / "a.csv", tmp_path / "in" / "b.csv"]
    for file in reversed(files):
        file.touch()
    assert get_first_payload(trigger) == [str(file) for file in files]


def test_file_trigger_matches_literal_path_with_brackets(tmp_path):
    (file := tmp_path / "report [1].csv").touch()
    assert get_first_payload(FileTrigger(file)) == [str(file)]


class ScriptedRequestHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        status, body, *headers = self.server.responses.pop(0)
        if status is None:
            self.rfile.read()  # sends no response until the client disconnects
            return
        self.send_response_only(status)
        for name, value in ({"Location": "/moved"} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


@contextlib.contextmanager
def start_server():
    with http.server.ThreadingHTTPServer((HOST, 0), ScriptedRequestHandler) as server:
        server.url, server.requests = f"http://{HOST}:{server.server_port}/job", []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with start_server() as server:
        yield server


@pytest.fixture
def delays(monkeypatch):
    """Records the delays between polls, and skips them."""
    delays, sleep = [], asyncio.sleep

    async def record_delay(delay):
        delays.append(delay)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", record_delay)
    return delays


def test_http_trigger_polls_until_2xx_status(server):
    server.responses = [(404, b""), (503, b""), (503, b""), (201, "prêt".encode())]
    payload = get_first_payload(HttpTrigger(server.url, interval=0, max_errors=0))
    assert payload == {"status": 201, "body": "prêt", "truncated": False}


def test_http_trigger_uses_method_headers_and_statuses(server):
    server.responses = [(200, b""), (404, b"")]
    trigger = HttpTrigger(server.url, interval=0, method="POST", headers={"X-Job": "7"}, statuses=[404])
    assert get_first_payload(trigger)["status"] == 404
    assert [(request.command, request.headers["X-Job"]) for request in server.requests] == [("POST", "7")] * 2


@pytest.mark.parametrize(
    ("status", "follow_redirects"), [(301, False), (308, False), (302, True), (303, True), (307, True)]
)
def test_redirect_within_origin_is_followed_with_headers(server, status, follow_redirects):
    server.responses = [(status, b""), (200, b"")]
    get_first_payload(
        HttpTrigger(server.url, headers={"X-Api-Key": "key"}, follow_redirects=follow_redirects)
    )
    requests = [(request.path, request.headers["X-Api-Key"]) for request in server.requests]
    assert requests == [("/job", "key"), ("/moved", "key")]


@pytest.mark.parametrize("status", [302, 303, 307])
def test_redirect_to_login_page_is_failed_poll(server, status):
    server.responses = [(status, b"", ("Location", "/login?state=hunter2")), (200, b"Sign in")]
    with pytest.raises(httpx.HTTPStatusError, match=r"redirect to \S+/login;.*follow_redirects=True"):
        get_first_payload(HttpTrigger(server.url, max_errors=0))
    assert len(server.requests) == 1


@pytest.mark.parametrize("status", [301, 302, 401])
def test_status_listed_in_statuses_always_fires(server, status):
    server.responses = [(status, b"")]
    trigger = HttpTrigger(server.url, statuses=[status], follow_redirects=True)
    assert get_first_payload(trigger)["status"] == status


@pytest.mark.parametrize("status", [301, 302, 307])
def test_headers_are_not_sent_to_another_origin(server, status):
    headers = {"X-Api-Key": "key", "Authorization": "Bearer token", "Cookie": "session=1"}
    with start_server() as other_server:
        server.responses = [(status, b"", ("Location", other_server.url))]
        other_server.responses = [(status, b""), (200, b"done")]
        payload = get_first_payload(HttpTrigger(server.url, headers=headers, follow_redirects=True))
    assert payload["body"] == "done"
    assert [headers.keys() & set(request.headers) for request in other_server.requests] == [set(), set()]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("http://a.test/", "https://a.test:443/", True),
        ("https://a.test/", "http://a.test/", False),
        ("http://a.test:8080/", "https://a.test:8080/", False),
        ("https://a.test/", "https://b.a.test/", False),
    ],
)
def test_headers_cross_origins_only_in_https_upgrade(source, target, expected):
    assert _can_forward_headers(httpx.URL(source), httpx.URL(target)) is expected


def test_redirect_loop_is_failed_poll(server):
    server.responses = [(301, b"")] * 21
    with pytest.raises(httpx.TooManyRedirects, match="more than 20 times"):
        get_first_payload(HttpTrigger(server.url, max_errors=0))


def test_follow_redirects_must_be_bool(server):
    with pytest.raises(InvalidArgument, match="follow_redirects must be True or False, not 'no'"):
        HttpTrigger(server.url, follow_redirects="no")


@pytest.mark.parametrize("status", [401, 407])
def test_authentication_failure_is_logged_failed_poll(server, caplog, status):
    server.responses = [(status, b"")] * 2
    url = server.url.replace("://", "://user:hunter2@") + "?sig=hunter2"
    with pytest.raises(httpx.HTTPStatusError, match="check the credentials"):
        get_first_payload(HttpTrigger(url, interval=0, max_errors=1))
    assert f"GET {server.url} returned status {status}" in caplog.text
    assert "hunter2" not in caplog.text


def test_each_change_of_status_is_logged_once(server, caplog):
    server.responses = [(status, b"") for status in (403, 403, 503, 503, 403, 200)]
    get_first_payload(HttpTrigger(server.url, interval=0, max_errors=0))
    expected = [f"GET {server.url} returned status {status}; polling continues" for status in (403, 503, 403)]
    assert caplog.messages == expected


@pytest.mark.parametrize(
    ("status", "retry_after", "expected_delay"),
    [
        (429, "120", 120),
        (401, "120", 120),
        (503, "Sun, 06 Nov 1994 08:01:30 GMT", 90),
        (503, "Sun Nov  6 08:01:30 1994", 90),
        (503, "Sun, 06 Nov 1994 07:00:00 GMT", 5),
        (429, "1", 5),
        (429, "9" * 12, 3600),
        (429, "-7", 5),
        (429, "nan", 5),
    ],
)
def test_retry_after_lengthens_next_delay_only(server, delays, status, retry_after, expected_delay):
    headers = [("Retry-After", retry_after), ("Date", "Sun, 06 Nov 1994 08:00:00 GMT")]
    server.responses = [(status, b"", *headers), (404, b""), (200, b"")]
    get_first_payload(HttpTrigger(server.url))
    assert delays == [expected_delay, 5]


def test_long_body_is_truncated(server):
    server.responses = [(200, b"x" * 200_000)]
    payload = get_first_payload(HttpTrigger(server.url))
    assert (len(payload["body"]), payload["truncated"]) == (128 * 1024, True)


def test_request_timeout_is_failed_poll(server):
    server.responses = [(None, b"")]
    with pytest.raises(TimeoutError):
        get_first_payload(HttpTrigger(server.url, max_errors=0, request_timeout=0.05))


def test_connection_errors_fail_trigger(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(httpx.ConnectError):
        get_first_payload(HttpTrigger(server.url, interval=0, max_errors=1))
