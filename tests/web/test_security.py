import contextlib
import time

import freezegun
import jwt
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from websockets.exceptions import ConnectionClosed, InvalidStatus

from deferral import InvalidArgument, SetupError
from deferral.web import Principal, create_app, tokens
from deferral.web.routes import websocket
from tests.support.waiting import wait_until
from tests.web.operators import EchoOperator
from tests.web.server import SECRET, build_status_frame, issue_token, run_server

FOREIGN_ORIGIN = "https://foreign.example"


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


def build_cookie_headers(value):
    return {"cookie": f"deferral_token={value}"}


def can_open_socket(api, *arguments, **options):
    try:
        api.open_socket(*arguments, **options)
    except InvalidStatus as error:
        assert error.response.status_code == 403
        return False
    return True


def test_token_is_required_as_cookie_or_bearer_header(api):
    assert api.get_json("ann", "/api/me")["name"] == "ann"
    cookie_headers = build_cookie_headers(issue_token("ann"))
    assert api.send_request(None, "GET /api/me", cookie_headers).json()["name"] == "ann"
    assert can_open_socket(api, None, headers=cookie_headers)
    assert not can_open_socket(api, None)
    for request in ("GET /api/tasks", "GET /api/counts", "GET /api/changes", "POST /api/tasks/1/cancel"):
        assert api.send_request(None, request).status_code == 401


@pytest.mark.filterwarnings("ignore:The HMAC key", "ignore:Passing a key")
def test_token_requires_valid_claims_algorithm_and_signature(api):
    claims = {"sub": "ann", "exp": time.time() + 3600}

    def request_with_claims(claims, secret=SECRET, algorithm="HS256"):
        return api.send_request(
            None, "GET /api/me", build_cookie_headers(jwt.encode(claims, secret, algorithm))
        )

    assert request_with_claims(claims | {"admin": "false"}).json()["admin"] is False
    rejected_responses = [
        request_with_claims(claims, None, "none"),
        request_with_claims(claims, algorithm="HS512"),
        request_with_claims(claims, SECRET[::-1]),
        request_with_claims({"sub": "ann"}),
        request_with_claims({"exp": claims["exp"]}),
        *(
            request_with_claims(claims | invalid_claims)
            for invalid_claims in ({"exp": 1}, {"exp": 1e30}, {"exp": []}, {"sub": ""}, {"sub": 7})
        ),
        api.send_request(None, "GET /api/me", build_cookie_headers("not.a.token")),
    ]
    assert {response.status_code for response in rejected_responses} == {401}


@pytest.mark.parametrize("secret", ["", "short", "a" * 64, "password1234" * 3])
def test_weak_or_missing_secret_is_rejected(url, monkeypatch, secret):
    monkeypatch.setenv("DEFERRAL_WEB_SECRET", secret)
    for operation in (lambda: create_app(url), lambda: tokens.issue("ann")):
        with pytest.raises(SetupError, match=r"DEFERRAL_WEB_SECRET.*generate one with"):
            operation()


def test_trailing_newline_in_secret_is_ignored(api, monkeypatch):
    monkeypatch.setenv("DEFERRAL_WEB_SECRET", f"{SECRET}\r\n")
    assert api.send_request(None, "GET /api/me", build_cookie_headers(tokens.issue("ann"))).status_code == 200


def test_socket_closes_when_token_expires(api, monkeypatch):
    monkeypatch.setattr(websocket, "REAUTHENTICATION_INTERVAL_SECONDS", 3600)
    with freezegun.freeze_time(real_asyncio=True) as clock:
        socket = api.open_socket(None, headers=build_cookie_headers(issue_token("ann", lifetime=0.01)))
        clock.tick(2)
        assert socket.receive_until_closed() == ([], 4001)


@pytest.mark.parametrize("callback_result", [None, Principal("bob"), "not a principal"])
def test_socket_closes_when_reauthentication_fails(server_factory, monkeypatch, callback_result):
    monkeypatch.setattr(websocket, "REAUTHENTICATION_INTERVAL_SECONDS", 0.01)
    callback_results = [Principal("ann")]
    socket = server_factory(authenticate=lambda connection: callback_results[-1]).open_socket(None)
    callback_results.append(callback_result)
    assert socket.receive_until_closed() == ([], 4001)


def test_cross_origin_socket_is_rejected(server_factory):
    api = server_factory(origins=["HTTPS://Portal.example:443/"])
    for origin in (FOREIGN_ORIGIN, "null", "http://127.0.0.1:1", f"{api.base_url}.foreign.example"):
        assert not can_open_socket(api, "ann", origin=origin)
    assert can_open_socket(api, "ann", origin=api.base_url)
    assert can_open_socket(api, "ann", origin="https://portal.example")


def test_cross_origin_write_is_rejected(api, client):
    id = client.submit(EchoOperator(), owner="ann")
    path, cookie_headers = f"/api/tasks/{id}", build_cookie_headers(issue_token("ann"))
    for headers in (
        {"origin": FOREIGN_ORIGIN},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ):
        for request in (f"POST {path}/cancel", f"DELETE {path}/subscription", "POST /logout"):
            assert api.send_request(None, request, cookie_headers | headers).status_code == 403
    assert (client.get(id).state, client.subscribers(id)) == ("scheduled", ["ann"])
    assert (
        api.send_request(None, f"POST {path}/cancel", cookie_headers | {"origin": api.base_url}).status_code
        == 200
    )


@pytest.mark.parametrize("origin", ["*", "portal.example", "https://portal.example/jobs"])
def test_malformed_origin_is_rejected(url, origin):
    with pytest.raises(SetupError, match="a scheme and a host"):
        create_app(url, secret=SECRET, origins=[origin])


def test_sockets_per_principal_is_enforced(server_factory, client):
    api = server_factory(sockets_per_principal=2)
    first_socket, _, third_socket, bob_socket = (
        api.open_socket(name) for name in ("ann", "ann", "ann", "bob")
    )
    assert third_socket.receive_until_closed() == ([], 4029)
    id = client.submit(EchoOperator(), owner="bob")
    assert bob_socket.receive_statuses() == [build_status_frame(id, "scheduled")]

    def is_new_socket_served():
        socket = api.open_socket("ann")
        client.submit(EchoOperator())
        with contextlib.suppress(ConnectionClosed):
            return socket.receive_frame()

    first_socket.connection.close()
    wait_until(is_new_socket_served)


def test_client_message_closes_socket(api):
    socket = api.open_socket("ann")
    socket.connection.send("hello")
    assert socket.receive_until_closed() == ([], 1003)


def test_oversized_body_is_rejected_with_or_without_content_length(api, client):
    request = f"POST /api/tasks/{client.submit(EchoOperator(), owner='ann')}/signals/approved"
    oversized_body = b" " * (2**20 + 1)
    for body in (oversized_body, iter([oversized_body])):
        assert api.send_request("ann", request, content=body).status_code == 413


def test_every_response_has_strict_content_security_policy(api):
    for path in ("/", "/static/client.js", "/api/tasks", "/missing"):
        headers = api.send_request(None, f"GET {path}").headers
        policy = headers["content-security-policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert headers["x-content-type-options"] == "nosniff"


def test_login_link_sets_protected_cookie_scoped_to_prefix(url):
    with run_server(Starlette(routes=[Mount("/a/b", create_app(url, secret=SECRET))])) as api:
        response = api.send_request(None, f"GET /a/b/login?token={issue_token('ann')}")
        assert response.next_request.url == f"{api.base_url}/a/b/"
        assert {"HttpOnly", "SameSite=strict", "Path=/a/b"} <= set(response.headers["set-cookie"].split("; "))
        assert "set-cookie" not in api.send_request(None, "GET /a/b/login?token=invalid").headers


@pytest.mark.parametrize("template", ["{}\n", "Bearer {}", '"{}"', "http://127.0.0.1:8080/login?token={}"])
def test_sign_in_extracts_token_from_pasted_text(api, template):
    token = issue_token("ann")
    response = api.send_request(
        None, "POST /login", json={"token": template.format(f"{token[:70]}\n{token[70:]}")}
    )
    assert list(response.cookies.values()) == [token]


def test_async_authenticate_replaces_builtin_tokens(server_factory):
    async def authenticate(connection):
        return Principal(name) if (name := connection.cookies.get("user")) else None

    api = server_factory(authenticate=authenticate)
    assert api.send_request(None, "GET /api/me", {"cookie": "user=ann"}).json()["name"] == "ann"
    assert api.send_request("root", "GET /api/me").status_code == 401
    assert api.send_request(None, f"GET /login?token={issue_token('root')}").status_code == 404


def test_admin_must_be_boolean():
    with pytest.raises(InvalidArgument, match="True or False"):
        Principal("ann", "false")
