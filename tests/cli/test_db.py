import pytest
from cryptography.fernet import Fernet

from deferral import Unreadable
from deferral.store import maintenance, schema
from deferral.testing import Harness
from tests.cli.operators import EchoOperator, SignalOperator
from tests.support.servers import find_free_port

KEY_VARIABLE = "DEFERRAL_ENCRYPTION_KEY"


def test_upgrade_creates_schema_that_current_requires(deferral, tmp_path):
    (tmp_path / "new.db").touch()
    db_option = "--db", "sqlite:///new.db"
    assert "deferral db upgrade" in deferral("db", "current", *db_option, exit_code=5).stderr
    for _ in range(2):
        assert schema.REVISION in deferral("db", "upgrade", *db_option).stdout
    assert "new.db" in deferral(*db_option, "db", "current").stdout
    assert deferral("db", "current", "--json", *db_option).json["revision"] == schema.REVISION


def test_unavailable_database_exits_with_6_and_masks_password(deferral):
    error = deferral(
        "tasks", "list", "--db", f"postgresql://ann:hunter2@127.0.0.1:{find_free_port()}/db", exit_code=6
    ).stderr
    assert "unavailable" in error and "hunter2" not in error and error.count("\n") == 1


@pytest.fixture
def keys(deferral):
    return [deferral("db", "new-key").stdout.strip() for _ in range(2)]


def test_new_key_is_unique_fernet_key(keys):
    assert keys[0] != keys[1] and Fernet(keys[0]).decrypt(Fernet(keys[0]).encrypt(b"x")) == b"x"


@pytest.mark.parametrize("has_old_key", [True, False])
def test_rotation_reencrypts_all_values_with_new_key(deferral, url, keys, monkeypatch, has_old_key):
    old_key, new_key = keys
    monkeypatch.setattr(maintenance, "MAX_REENCRYPT_ROWS", 2)
    monkeypatch.setenv(KEY_VARIABLE, old_key if has_old_key else "")
    with Harness(url) as harness:
        completed_ids = harness.submit_many([EchoOperator(value=number) for number in range(3)])
        harness.run()
        signalled_id = harness.submit(SignalOperator())
        harness.signal(signalled_id, "go", "buffered")
        monkeypatch.setenv(KEY_VARIABLE, f"{new_key},{old_key}")
        # The arguments of four tasks, the results and notes of three, and one signal payload.
        assert deferral("db", "rotate-key", "--json").json == {"encrypted": 11, "unreadable": []}
        monkeypatch.setenv(KEY_VARIABLE, old_key)
        assert isinstance(harness.get(completed_ids[0]).result, Unreadable)
        monkeypatch.setenv(KEY_VARIABLE, new_key)
        assert [harness.get(id).result for id in completed_ids] == [0, 1, 2]
        assert harness.wait(signalled_id).result == "buffered"


def test_rotation_reports_and_preserves_undecryptable_value(deferral, client, keys, monkeypatch):
    assert KEY_VARIABLE in deferral("db", "rotate-key", exit_code=5).stderr
    monkeypatch.setenv(KEY_VARIABLE, keys[0])
    unreadable_id = client.submit(EchoOperator(value=1))
    monkeypatch.setenv(KEY_VARIABLE, keys[1])
    client.submit(EchoOperator(value=2))
    assert deferral("db", "rotate-key", "--json", exit_code=1).json == {
        "encrypted": 1,
        "unreadable": [unreadable_id],
    }
    assert KEY_VARIABLE in deferral("tasks", "show", unreadable_id, "--json").json["arguments"]["unreadable"]
    monkeypatch.setenv(KEY_VARIABLE, keys[0])
    assert client.get(unreadable_id).arguments == {"value": 1}
