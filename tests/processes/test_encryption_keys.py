"""A service with a missing or wrong encryption key modifies no task."""

import pytest
from cryptography.fernet import Fernet

from deferral import Engine, SetupError
from deferral.model.encryption import KEY_VARIABLE
from tests.processes.cluster import APP_MODULE
from tests.processes.operators import DeferringOperator, EchoOperator
from tests.support.waiting import wait_until

KEY, OTHER_KEY = Fernet.generate_key().decode(), Fernet.generate_key().decode()


@pytest.mark.parametrize(
    ("command", "key"), [("scheduler", ""), ("triggerer", OTHER_KEY)], ids=["missing", "wrong"]
)
def test_service_does_not_start_without_matching_key(sqlite_cluster, monkeypatch, command, key):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    id = sqlite_cluster.submit(EchoOperator())

    completed_process = sqlite_cluster.services.run_command(
        command, db=sqlite_cluster.url, app=APP_MODULE, env={KEY_VARIABLE: key}
    )

    assert completed_process.returncode == 5
    assert (
        f"cannot decrypt task {id}" in completed_process.stderr and KEY_VARIABLE in completed_process.stderr
    )


def test_engine_does_not_start_without_matching_key(sqlite_cluster, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(KEY_VARIABLE, KEY)
        sqlite_cluster.submit(EchoOperator())

    with pytest.raises(SetupError, match="cannot decrypt"), Engine(sqlite_cluster.url):
        pass


def test_running_service_skips_undecryptable_tasks(cluster, event_log, monkeypatch):
    keyless_service = cluster.start_standalone("--slots", 1)
    with monkeypatch.context() as patch:
        patch.setenv(KEY_VARIABLE, KEY)
        scheduler = cluster.start_scheduler()
        deferred_id = cluster.wait_for_state(cluster.submit(DeferringOperator(event_log)), "deferred").id
        wait_until(lambda: "deferral.triggerer: task" in keyless_service.output)
        scheduler.stop()
        ready_ids = cluster.submit_many(EchoOperator(index) for index in range(5))

    assert cluster.wait_for_completion(cluster.submit(EchoOperator("unencrypted"))).result == "unencrypted"
    assert [cluster.get_transitions(id) for id in ready_ids] == [["scheduled submitted"]] * 5
    assert cluster.get(deferred_id).state == "deferred"

    monkeypatch.setenv(KEY_VARIABLE, KEY)
    event_log.release_barrier()
    cluster.start_standalone()
    assert [cluster.wait_for_completion(id).result for id in (deferred_id, *ready_ids)] == [
        "job1",
        0,
        1,
        2,
        3,
        4,
    ]
