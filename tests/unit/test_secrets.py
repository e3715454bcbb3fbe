"""Secrets are masked for display, and values can be encrypted at rest."""

import dataclasses
import json
import os
import shlex
from pathlib import Path
from urllib.parse import quote, quote_plus

import pydantic
import pytest
from cryptography.fernet import Fernet
from hypothesis import given
from hypothesis import strategies as st

from deferral import SetupError, TaskError, Unreadable, UnreadableValue
from deferral.model import encryption
from deferral.model.redaction import Redactor
from deferral.model.secret_patterns import is_secret_name
from deferral.model.secrets import find_environment_secrets, find_secrets, mask_secrets, mask_text
from deferral.monitoring.values import to_masked_json


@dataclasses.dataclass
class Login:
    user: str
    password: str


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "PGPASSWORD",
        "db_passwd",
        "apiKey",
        "X-Api-Key",
        "_token",
        "clientSecret",
        "Authorization",
        "db_pass",
        "AccountKey",
        "page_token",
        "MYSQL_PWD",
        "secret_id",
        "password2",
        "token_for_file",
    ],
)
def test_secret_name_variants_are_detected(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "job_id",
        "key",
        "primary_key",
        "max_tokens",
        "tokenizer",
        "secretary",
        "token_count",
        "tokenLimit",
        "token_type",
        "password_file",
        "secret_name",
        "secret_key_path",
        "cost_per_token",
        "token_url",
        "bypass",
        "pass_rate",
        "first_pass",
        "OLDPWD",
    ],
)
def test_non_secret_name_is_not_detected(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://ann:hunter2@db/app", "postgresql://ann:***@db/app"),
        ("https://x-access-token:hunter2@git/app", "https://x-access-token:***@git/app"),
        ("redis://:hunter2@cache", "redis://:***@cache"),
        ("mysql://ann:p@ss:word@db/app", "mysql://ann:***@db/app"),
        ("postgresql://ann:base/64+pw@db/app", "postgresql://ann:***@db/app"),
        ("GET https://api/v1?access_token=abc&page=2", "GET https://api/v1?access_token=***&page=2"),
        ("http://host:8080/users/ann@home", "http://host:8080/users/ann@home"),
    ],
)
def test_only_password_in_url_is_masked(text, expected):
    assert mask_text(text) == expected


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("host=db password=<> user=ann", "hunter2"),
        ("host=db password = <> user=ann", "a&b;c,d"),
        ("host=db password='<>' user=ann", r"two \' words"),
        ("Server=db;Pwd=<>;Uid=ann", "two words"),
        ("PWD={<>};Uid=ann", "a;b}}c"),
        ("Server=db;Password=<>;User Id=ann;", "hunter2"),
        ("AccountName=a;AccountKey=<>;EndpointSuffix=b", "ab/c+d=="),
        ("SharedAccessKeyName=root;SharedAccessKey=<>", "ab/c+d="),
        ("https://a.example/k?X-Amz-Signature=<>&X-Amz-Expires=60", "0123abcd"),
        ("https://a.example/k?sv=1&sig=<>", "ab%2Fcd%3D"),
        ("mysql --password=<> --user ann", "hunter2"),
        ("mysql --password <> --user ann", "hunter2"),
        ("Command '['mysql', '--password=<>']' failed", "hunter2"),
        ("['mysql', '--password', '<>', 'app']", "two words"),
        ("curl -H 'Authorization: <>' https://a.example", "Bearer abcd"),
        ("X-Api-Key: <>", "abcdefgh"),
        ("Cookie: <>", "a=1; b=2"),
        ("[('Accept', 'a'), (b'x-api-key', b'<>')]", "abcd"),
        ("get(url, auth=(<>), timeout=3)", "'ann', 'a)b'"),
        ('{"user": "ann", "password": "<>"}', r"a\"b c"),
        ('{"password":<>,"user":"ann"}', "123456"),
        ('{"credentials": {<>}, "user": "ann"}', '"a": {"b": 1}, "c": "}"'),
        (r'"{\"password\": \"<>\", \"user\": \"ann\"}"', r"a\\\"b"),
        ('{"password": "<>', "truncated"),
        ("Login(user='ann', password='<>')", "hunter2"),
        ("password: <>", "hunter"),
    ],
)
def test_secret_is_recognised_by_its_syntax(template, secret):
    text, expected = template.replace("<>", secret), template.replace("<>", "***")
    assert mask_text(text) == mask_text(expected) == expected
    assert mask_text(f"rejected {secret}.", find_secrets({"option": text})) == "rejected ***."


@pytest.mark.parametrize(
    "text",
    [
        "token_count=1200 max_tokens=50 key=orders",
        "Done. PASS=12 WARN=0",
        "invalid token: signature has expired",
        "    token = response.json()['token']",
        "    connect(password=self.password)",
        "    if token == expected:",
        '{"password": null, "use_token": true}',
        "arn:aws:secretsmanager:eu-west-1:1:secret:orders",
        "psql --no-password app",
        "http://token-service:8080/health",
        "docker login --password-stdin registry",
        "columns ['token', 'email']",
        "password= user=ann",
        "PWD=/home/ann",
    ],
)
def test_text_without_secret_is_unchanged(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"auth": ("ann", "918273")}, {"auth": ("ann", "***")}),
        ({"http_auth": ["918273", ""]}, {"http_auth": ["***", ""]}),
        ([("Accept", "a"), ("Authorization", "Bearer 918273")], [("Accept", "a"), ("Authorization", "***")]),
        ([(b"x-api-key", b"918273")], [(b"x-api-key", "***")]),
        ([["password", "918273"]], [["password", "***"]]),
        (["mysql", "--password", "918273", "app"], ["mysql", "--password", "***", "app"]),
        (["mysql", "--password=918273"], ["mysql", "--password=***"]),
        ({"password": 918273}, {"password": "***"}),
        ({b"password": b"918273"}, {b"password": "***"}),
        (b"user=ann&password=918273", b"user=ann&password=***"),
        ('{"password": "\\u003918273"}', '{"password": "***"}'),
        ("redis://:%3918273@cache", "redis://:***@cache"),
        (pydantic.AnyUrl("redis://:918273@cache"), "redis://:***@cache"),
        (pydantic.SecretStr("918273"), {"secret_value": "***"}),
        ({("Cookie", "918273")}, {("Cookie", "***")}),
    ],
)
def test_secret_is_recognised_by_its_position(value, expected):
    assert mask_secrets(value) == expected
    assert "18273" not in json.dumps(to_masked_json(value, []))
    assert mask_text("rejected 918273", find_secrets(value)) == "rejected ***"


def test_value_without_secret_is_unchanged():
    value = {
        "columns": ["token", "email"],
        "token_count": 12345,
        "services": [("token-service", "production")],
        "auth": "kerberos",
        "command": ["psql", "--password", "--host", "db"],
        "env": {"PWD": "/home/ann"},
        "path": Path("/tmp"),
    }
    assert (mask_secrets(value), find_secrets(value)) == (value, [])


def test_secrets_are_found_in_cyclic_value():
    value = {"token": "abcd"}
    value["parent"] = [value]
    assert find_secrets(value) == ["abcd"]


@pytest.mark.parametrize("secret", ["back\\slash", "pässwörd😀", "it's", "a'b\"c d/e", "ab\ncd\tef"])
@pytest.mark.parametrize(
    "render",
    [
        *(str, repr, ascii, json.dumps, quote, quote_plus, shlex.quote),
        lambda text: repr(text.encode()),
        lambda text: repr(json.dumps(text)),
    ],
)
def test_escaped_secret_is_masked(secret, render):
    assert mask_text(render(secret), [secret]).strip("b'\"") == "***"


def test_binary_secret_is_masked_in_its_repr():
    secret = b"\xff\x00a\x0b\xfe"
    assert mask_text(repr(secret), find_secrets({"signing_key": secret})) == "b'***'"


UNRELATED_SECRETS = [f"unrelated{index}" for index in range(100)]


@given(
    st.lists(st.text("ab", min_size=4, max_size=12), max_size=6), st.text("ab ", max_size=60), st.booleans()
)
def test_redactor_masks_exactly_occurrences_of_its_secrets(secrets, text, is_indexed):
    masked_indexes = {
        index
        for secret in secrets
        for start in range(len(text))
        if text.startswith(secret, start)
        for index in range(start, start + len(secret))
    }
    expected = "".join(
        character if index not in masked_indexes else "" if index - 1 in masked_indexes else "***"
        for index, character in enumerate(text)
    )
    assert Redactor(secrets + UNRELATED_SECRETS * is_indexed).mask_text(text) == expected


@pytest.mark.parametrize("length", [63, 64, 65, 128, 10_000])
def test_long_secret_becomes_one_mask(length):
    secret = "".join(map(str, range(length)))[:length]
    assert mask_text(f"<{secret}>", [secret]) == "<***>"


def test_add_secrets_returns_only_new_secrets():
    redactor = Redactor(["first"])
    assert redactor.add_secrets(["first", "second", "abc"]) == ["second"]
    assert redactor.mask_text("first, second, abc") == "***, ***, abc"


def test_registered_and_pattern_secrets_are_both_masked():
    assert mask_text("password=abcd token=two words", ["password", "two words"]) == "***=*** token=***"


def test_environment_secrets_reflect_environment_changes(monkeypatch):
    for name in filter(is_secret_name, list(os.environ)):
        monkeypatch.delenv(name)
    settings = {
        "PWD": "/home/ann",
        "OLDPWD": "/home",
        "USE_TOKEN": "true",
        "TOKEN_REFRESH": "3600",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/key.json",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert find_environment_secrets() == set()
    monkeypatch.setenv("MYSQL_PWD", "hunter2")
    assert find_environment_secrets() == {"hunter2"}
    assert find_environment_secrets() is find_environment_secrets()


def test_nested_secrets_are_masked_without_mutating_input():
    value = {"jobs": [{"token": "abcd"}], "login": Login("ann", "hunter2"), "api_key": None}
    assert mask_secrets(value) == {
        "jobs": [{"token": "***"}],
        "login": {"user": "ann", "password": "***"},
        "api_key": None,
    }
    assert value["jobs"] == [{"token": "abcd"}]


def test_task_error_masks_secret_arguments():
    secrets = find_secrets({"table": "orders", "credentials": {"key": "line-one\nline-two"}})
    error = TaskError.from_exception(ValueError("orders: bad line-two"), secrets)
    assert error.message == "orders: bad ***"
    assert "line-two" not in error.traceback


def test_long_error_is_truncated_in_middle():
    message = TaskError.from_exception(ValueError(f"start{'x' * 1_000_000}end")).message
    assert message.startswith("start") and message.endswith("end")
    assert "characters truncated]" in message and len(message) < 40_000


@pytest.fixture
def set_keys(monkeypatch):
    return lambda *keys: monkeypatch.setenv("DEFERRAL_ENCRYPTION_KEY", ", ".join(keys))


OLD_KEY, NEW_KEY = (Fernet.generate_key().decode() for _ in range(2))


def test_first_key_encrypts_and_all_keys_decrypt(set_keys):
    unencrypted = encryption.dump_value("hunter2", "value")
    set_keys(OLD_KEY)
    old_ciphertext = encryption.dump_value("hunter2", "value")
    set_keys(NEW_KEY, OLD_KEY)
    new_ciphertext = encryption.dump_value("hunter2", "value")

    assert "hunter2" not in old_ciphertext + new_ciphertext
    assert [encryption.load_value(text) for text in (unencrypted, old_ciphertext, new_ciphertext)] == [
        "hunter2"
    ] * 3
    set_keys(NEW_KEY)
    assert encryption.load_value(new_ciphertext) == "hunter2"


@pytest.mark.parametrize("keys", [(), (NEW_KEY,)], ids=["no key", "another key"])
def test_missing_key_error_names_variable(set_keys, keys):
    set_keys(OLD_KEY)
    ciphertext = encryption.dump_value("hunter2", "value")
    set_keys(*keys)
    with pytest.raises(UnreadableValue, match="DEFERRAL_ENCRYPTION_KEY"):
        encryption.load_value(ciphertext)
    assert isinstance(encryption.load_for_display(ciphertext), Unreadable)


def test_malformed_key_is_rejected_and_omitted_from_error(set_keys):
    set_keys("hunter2")
    with pytest.raises(SetupError, match="must contain Fernet keys") as exception_info:
        encryption.dump_value(1, "value")
    assert "hunter2" not in str(exception_info.value)
