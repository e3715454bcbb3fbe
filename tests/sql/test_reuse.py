"""A query task reuses its process's PostgreSQL session only if that is equivalent to a new session."""

import os

import psycopg
import pytest
from sqlalchemy import Pool, event
from sqlalchemy.exc import DBAPIError

from deferral.sql import SQLQueryOperator, SQLSensor, connect, session
from deferral.sql.engines.postgresql import PostgreSQL
from deferral.sql.strategy import create_strategy
from tests.sql.app import QueryOperator
from tests.sql.helpers import cancel_task_and_wait, parametrize_warehouses, start_query, wait_for_completion
from tests.support.waiting import wait_until

PID_SQL = "SELECT pg_backend_pid()"


@pytest.fixture(autouse=True)
def _unlimited_reuse(monkeypatch):
    """Disables the time limits, so that no result depends on the machine's speed."""
    monkeypatch.setattr(session, "MAX_AGE_SECONDS", 3600)
    wait_until(lambda: not session.idle_cache._has_timer_thread)
    with monkeypatch.context() as patch:
        patch.setattr(session.idle_cache, "_has_timer_thread", True)  # so that none starts
        yield patch
    session.idle_cache.close()


@pytest.fixture(scope="module")
def database_url(postgres):
    return postgres.create_database()


@pytest.fixture
def admin(database_url, marker, monkeypatch):
    """A superuser's connection. The conn_id "shop" logs in to the same database as the role `marker`."""
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {marker}_owner; CREATE ROLE {marker} LOGIN IN ROLE {marker}_owner")
        monkeypatch.setenv("DEFERRAL_CONN_SHOP", database_url.replace("postgres@", f"{marker}@"))
        yield connection


def run_query(sql, conn_id="shop", **arguments):
    """Return the first cell of the result, or None if it has no rows."""
    rows = SQLQueryOperator(conn_id=conn_id, sql=sql, **arguments).execute({})["rows"]
    return rows[0][0] if rows else None


def is_connected(admin, pid):
    return bool(admin.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [pid]).rowcount)


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize(
    ("change_sql", "state_sql"),
    [
        ("SET search_path = other", "SHOW search_path"),
        ("SET statement_timeout = '1h'", "SHOW statement_timeout"),
        ("SET TIME ZONE 'Asia/Tokyo'", "SHOW timezone"),
        ("SET client_encoding = LATIN1", "SELECT chr(20013)"),
        ("SET default_transaction_read_only = on", "SHOW transaction_read_only"),
        ("SET ROLE {marker}_owner", "SELECT current_user"),
        ("CREATE TEMP TABLE scratch ()", "SELECT to_regclass('scratch')"),
        ("PREPARE saved AS SELECT 1", "SELECT count(*) FROM pg_prepared_statements"),
        ("DECLARE held CURSOR WITH HOLD FOR SELECT 1", "SELECT count(*) FROM pg_cursors WHERE name = 'held'"),
        ("LISTEN channel", "SELECT count(*) FROM pg_listening_channels()"),
    ],
)
def test_reused_session_has_no_state_of_previous_task(admin, marker, change_sql, state_sql, autocommit):
    initial_state = run_query(state_sql, autocommit=autocommit)
    pid = run_query([change_sql.format(marker=marker), PID_SQL], autocommit=autocommit)

    assert run_query(state_sql, autocommit=autocommit) == initial_state
    assert run_query(PID_SQL, autocommit=autocommit) == pid


def test_idle_session_holds_no_lock_transaction_or_tag(admin):
    pid = run_query(["SELECT pg_advisory_lock(7)", "BEGIN", PID_SQL], autocommit=True)

    activity = admin.execute("SELECT state, application_name FROM pg_stat_activity WHERE pid = %s", [pid])
    assert activity.fetchall() == [("idle", "")]
    assert not admin.execute("SELECT FROM pg_locks WHERE pid = %s", [pid]).rowcount


def test_random_seed_is_not_inherited(admin):
    seeded_value = run_query(["SELECT setseed(0.5)", "SELECT random()"])
    run_query("SELECT setseed(0.5)")

    assert run_query("SELECT random()") != seeded_value


def test_default_role_is_restored(admin, marker):
    admin.execute(f"ALTER ROLE {marker} SET role = {marker}_owner")
    run_query("SET ROLE NONE")

    assert run_query("SELECT current_user") == f"{marker}_owner"


def test_statement_timeout_of_deadline_is_not_inherited(harness, admin):
    def run_task(**arguments):
        sql = "SELECT pg_backend_pid(), current_setting('statement_timeout')"
        id = harness.submit(SQLQueryOperator(conn_id="shop", sql=sql, **arguments))
        harness.run()
        return harness.get(id).result["rows"][0]

    pid, timeout = run_task(execution_timeout=3570)

    assert timeout == "1h"
    assert run_task() == [pid, "0"]


@pytest.mark.parametrize(
    "sql",
    [
        "SET app.tenant = 7",
        "SELECT set_config('app.tenant', '7', true)",
        "DO $$BEGIN SET LOCAL app.tenant = 7; END$$",
    ],
)
def test_custom_setting_is_undefined_in_next_task(admin, sql):
    run_query(sql)

    assert run_query("SELECT current_setting('app.tenant', true)") is None


def test_sensor_reuses_session_unless_disabled(admin):
    def poke_pid(**arguments):
        return SQLSensor(conn_id="shop", sql=PID_SQL, **arguments).poke({}).xcom_value

    assert poke_pid() == poke_pid() != poke_pid(reuse_connection=False)


def test_connect_and_disabled_reuse_get_sessions_of_their_own(admin):
    pids = [run_query(PID_SQL), run_query(PID_SQL, reuse_connection=False), run_query(PID_SQL)]
    with connect("shop") as connection:
        pids.append(connection.exec_driver_sql(PID_SQL).scalar())
        wait_until(lambda: not any(is_connected(admin, pid) for pid in pids[:3]))

    assert len({*pids, run_query(PID_SQL)}) == 5


def test_session_is_not_reused_after_failure_or_in_other_commit_mode(admin):
    pids = [run_query(PID_SQL)]
    with pytest.raises(DBAPIError):
        run_query("SELECT 1 / 0")
    pids += [run_query(PID_SQL), run_query(PID_SQL, autocommit=True)]

    assert len(set(pids)) == 3


def test_dropped_connection_does_not_fail_next_task(admin):
    pid = run_query(PID_SQL)
    admin.execute("SELECT pg_terminate_backend(%s)", [pid])
    wait_until(lambda: not is_connected(admin, pid))

    assert run_query(PID_SQL) != pid


def test_changed_url_and_environment_take_effect(admin, database_url, monkeypatch):
    run_query(PID_SQL)
    monkeypatch.setenv("DEFERRAL_CONN_SHOP", database_url)
    assert run_query("SELECT current_user") == "postgres"

    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    assert run_query("SHOW timezone") == "Asia/Tokyo"


def test_changed_password_file_opens_new_session(admin, monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    pid = run_query(PID_SQL)
    (tmp_path / "pgpass").touch(0o600)

    assert pid != run_query(PID_SQL) == run_query(PID_SQL)


def test_changed_role_takes_effect(admin, marker):
    run_query(PID_SQL)
    admin.execute(f"ALTER ROLE {marker} SET search_path = changed")
    assert run_query("SHOW search_path") == "changed"

    admin.execute(f"ALTER ROLE {marker} NOLOGIN")
    with pytest.raises(DBAPIError, match="not permitted to log in"):
        run_query(PID_SQL)


def test_role_with_connection_limit_keeps_no_idle_session(admin, marker):
    admin.execute(f"ALTER ROLE {marker} CONNECTION LIMIT 5")
    pid = run_query(PID_SQL)

    wait_until(lambda: not is_connected(admin, pid))


def test_state_from_global_connect_listener_applies_to_every_task(admin):
    def set_search_path(driver, _record):
        driver.execute("SET search_path = listener")
        driver.commit()

    event.listen(Pool, "connect", set_search_path)
    try:
        assert [run_query("SHOW search_path") for _ in range(2)] == ["listener"] * 2
    finally:
        event.remove(Pool, "connect", set_search_path)


@parametrize_warehouses("pgbouncer", "mariadb", "redshift", "sqlite")
def test_other_engines_and_poolers_keep_no_idle_session(warehouse):
    assert run_query("SELECT 1", warehouse.conn_id) == 1
    assert session.idle_cache.pop_session() is None


def test_session_past_maximum_age_is_not_reused(admin, monkeypatch):
    monkeypatch.setattr(session, "MAX_AGE_SECONDS", 0)

    assert run_query(PID_SQL) != run_query(PID_SQL)


def test_idle_session_is_closed(admin, monkeypatch, _unlimited_reuse):
    _unlimited_reuse.undo()
    monkeypatch.setattr(session, "MAX_IDLE_SECONDS", 0.01)
    pid = run_query(PID_SQL)

    wait_until(lambda: not is_connected(admin, pid))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_neither_uses_nor_ends_idle_session(admin):
    pid = run_query(PID_SQL)
    if not (child_pid := os.fork()):
        exit_code = 1
        try:
            exit_code = int(session.idle_cache.pop_session() is not None or run_query(PID_SQL) == pid)
        finally:
            os._exit(exit_code)

    assert os.waitpid(child_pid, 0)[1] == 0
    assert run_query(PID_SQL) == pid


class CallbackOperator(SQLQueryOperator):
    """Calls `callback` with the first row, while its session is tagged and in a transaction."""

    def handle_rows(self, batches):
        row = next(batches)[0]
        batches.discard_remaining()
        self.callback(*row)
        return row[0]


def run_with_callback(callback):
    operator = CallbackOperator(conn_id="shop", sql=f"{PID_SQL}, current_setting('application_name')")
    operator.callback = callback
    return operator.execute({})


@pytest.fixture
def saved_handles(monkeypatch):
    """The handles that steps have checkpointed."""
    handles = []
    monkeypatch.setattr("deferral.sql.context.NullContext.own", lambda _, handle: handles.append(handle))
    return handles


@pytest.mark.parametrize("is_deserialized", [False, True], ids=["same_process", "stop_step"])
def test_late_stop_does_not_affect_next_task_on_same_backend(admin, saved_handles, is_deserialized):
    pid = run_query(PID_SQL)
    (handle,) = saved_handles
    if is_deserialized:
        handle.stop_callback = None

    assert run_with_callback(lambda *_: handle.stop()) == pid
    assert run_query(PID_SQL) == pid


def test_session_is_not_reused_while_cancel_of_its_tag_is_in_progress(admin, saved_handles, monkeypatch):
    """The cancel is suspended after it has taken its lock, so it may have read the backend's pid."""

    def suspend_cancel(_connection, _cursor, statement, *_):
        if "pg_stat_activity" in statement:
            raise InterruptedError

    strategies = []

    def start_cancel(*_):
        strategies.append(strategy := create_strategy("shop", saved_handles[0]._handle))
        event.listen(strategy.control, "before_cursor_execute", suspend_cancel)
        with pytest.raises(InterruptedError):
            strategy.cancel(True)

    pid = run_with_callback(start_cancel)
    try:
        assert run_query(PID_SQL) != pid
    finally:
        strategies[0].close_control_connection()


def test_stop_during_reset_prevents_reuse(admin, saved_handles, monkeypatch):
    reset_session = PostgreSQL.reset_session

    def reset_and_stop(strategy):
        is_reset = reset_session(strategy)
        saved_handles[-1].stop()
        return is_reset

    monkeypatch.setattr(PostgreSQL, "reset_session", reset_and_stop)

    assert run_query(PID_SQL) != run_query(PID_SQL)


@parametrize_warehouses("postgresql")
def test_slots_reuse_sessions_and_cancel_queries_on_them(engine, warehouse, marker):
    def run_task():
        task = wait_for_completion(engine, engine.submit(QueryOperator(conn_id="postgresql", sql=PID_SQL)))
        return task.notes["pid"], task.result["rows"][0][0]

    seen_pids = set()
    # A slot's session expires if the machine stalls, so this waits for the first repetition.
    wait_until(lambda: (pids := run_task()) in seen_pids or seen_pids.add(pids))
    operator = QueryOperator(conn_id="postgresql", sql=warehouse.build_infinite_query(marker))

    task = cancel_task_and_wait(engine, start_query(engine, warehouse, marker, operator))

    assert (task.state, task.notes["remote_cancel"]) == ("aborted", "confirmed")
    assert not warehouse.list_running_queries(marker)
