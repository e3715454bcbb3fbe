"""The cancel strategy for PostgreSQL, connected directly or through a pooler."""

import contextlib
import itertools
import os
import random
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, event, text

from deferral.sql.cursors import TaggedCursor
from deferral.sql.rows import BATCH_SIZE
from deferral.sql.strategy import ReusableStrategy
from deferral.sql.syntax import compile_prefix_pattern, is_empty_statement

_STREAM_OPTION = "deferral_stream"
_CANCEL_TIMEOUT_SECONDS = 5

_SESSION_INFO_QUERY = text(
    "SELECT pg_backend_pid(), extract(epoch FROM current_setting('statement_timeout')::interval)"
)
# Matches by tag, because a saved pid may have been reused. application_name matches statements without a
# comment, such as FETCH or COMMIT. The comment matches a pooled connection in autocommit mode.
# A session tagged "a.b" also matches the tag "a".
_SIGNAL_QUERY_TEMPLATE = """
    SELECT {function}(pid) FROM pg_stat_activity
    WHERE (
        :tag IN (application_name, split_part(application_name, '.', 1))
        OR (state <> 'idle' AND position(:comment IN query) = 1)
    ) AND {condition}
"""
_CANCEL_QUERY = text(
    _SIGNAL_QUERY_TEMPLATE.format(function="pg_cancel_backend", condition="state NOT LIKE 'idle%'")
)
_TERMINATE_QUERY = text(_SIGNAL_QUERY_TEMPLATE.format(function="pg_terminate_backend", condition="true"))

# A cancel holds this lock from before it reads pg_stat_activity until it has sent its signals. A session is
# reused only if the lock is free after its tag was removed, so no signal for that tag can arrive later.
_CANCEL_LOCK_QUERY = text("SELECT pg_advisory_xact_lock_shared(hashtextextended(:tag, 0))")
# Returns no row if the session must not be reused: an idle one would count toward a connection limit, a reset
# would undo a login trigger, and it would keep dblink's connections and the globals of other languages.
# DISCARD ALL also keeps the seed of random(), so this replaces it.
_FINGERPRINT_QUERY = """
    SELECT current_user, r.rolname, d.datname, pg_conf_load_time()::text,
        ARRAY(SELECT s::text FROM pg_catalog.pg_db_role_setting s
            WHERE setrole IN (0, r.oid) AND setdatabase IN (0, d.oid))::text,
        ARRAY(SELECT oid FROM pg_catalog.pg_extension)::text, setseed(%(seed)s)
    FROM pg_catalog.pg_roles r, pg_catalog.pg_database d
    WHERE r.rolname = session_user AND d.datname = current_database()
        AND rolcanlogin AND coalesce(rolvaliduntil > now(), true) AND rolconnlimit = -1
        AND datallowconn AND has_database_privilege(r.oid, d.oid, 'CONNECT') AND datconnlimit = -1
        AND NOT EXISTS (SELECT FROM pg_catalog.pg_event_trigger WHERE evtevent = 'login')
        AND NOT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'dblink')
        AND NOT EXISTS (SELECT FROM pg_catalog.pg_language WHERE lanispl AND lanname <> 'plpgsql')
        AND pg_try_advisory_xact_lock(hashtextextended(%(tag)s, 0))
"""
# DISCARD ALL cannot unload a library, and leaves a custom setting such as app.tenant defined as ''.
_UNRESETTABLE_PATTERNS = (
    compile_prefix_pattern(r"LOAD\b").match,
    re.compile(r'(?i)\bset_config\b|\b(?:RE)?SET\s+(?:SESSION\s+|LOCAL\s+)?"?\w+"?\s*\.').search,
)
# libpq's parameters that name a file with credentials, and the default of each.
_CREDENTIAL_FILES = {
    "passfile": "~/.pgpass",
    "sslcert": "~/.postgresql/postgresql.crt",
    "sslkey": "~/.postgresql/postgresql.key",
}


class PostgreSQL(ReusableStrategy):
    backends = ("postgresql",)
    _is_pooled = False

    def open(self, connection: Connection, limit: int | None) -> None:
        autocommit = self.driver.autocommit
        with self._use_autocommit():
            pid, current_timeout = connection.execute(_SESSION_INFO_QUERY).one()
        # A pooler reports a synthetic pid to the driver.
        is_direct = self._is_psycopg and pid == self.driver.info.backend_pid
        self._is_pooled = not is_direct
        settings = [f"application_name = '{self.tag}'"]
        if limit is not None and not 0 < current_timeout <= limit:
            settings.append(f"statement_timeout = {limit * 1000}")

        def apply_settings(*_: object) -> None:
            # Behind a pooler, a session-level setting would leak to the next client.
            cursor = self.driver.cursor()
            for setting in settings:
                cursor.execute(f"SET {'SESSION' if is_direct else 'LOCAL'} {setting}")

        if is_direct:
            with self._use_autocommit():
                apply_settings()
        else:
            self._disable_prepared_statements(connection)
            if not autocommit:
                event.listen(connection, "begin", apply_settings)
        if self._is_psycopg and (is_direct or not autocommit):
            self.streaming = {_STREAM_OPTION: True}

    @staticmethod
    def tag_session(driver: Any, tag: str) -> bool:
        """Make `cancel` find a new DBAPI connection that another library opened. Return whether it will."""
        with driver.cursor() as cursor:
            cursor.execute(f"SET application_name = '{tag}'")
        driver.commit()
        return True

    def is_resettable(self, statement: str) -> bool:
        return self._is_psycopg and not any(find_match(statement) for find_match in _UNRESETTABLE_PATTERNS)

    def read_fingerprint(self, connection: Connection, previous_tag: str | None) -> object:
        if self._is_pooled:  # A reset may run on another backend than the statements did.
            return None
        self._disable_prepared_statements(connection)  # Each reset would deallocate them.
        parameters = {"tag": previous_tag or self.tag, "seed": random.SystemRandom().uniform(-1, 1)}
        try:
            with self._use_autocommit():
                row = self.driver.execute(_FINGERPRINT_QUERY, parameters).fetchone()
        except connection.dialect.loaded_dbapi.Error:  # also if the role cannot read a catalog
            return None
        if row is None:
            return None
        self.handle["is_reusable"] = True
        return row, self._read_client_settings()

    def reset_session(self) -> bool:
        import psycopg

        try:
            with self._use_autocommit():
                self.driver.execute("DISCARD ALL")
        except psycopg.Error:
            return False
        return True

    def wrap_cursor(self, cursor: Any, options: Mapping[str, Any]) -> Any:
        return (_StreamingCursor if options.get(_STREAM_OPTION) else TaggedCursor)(cursor, self._tag_comment)

    def interrupt(self) -> bool:
        # The protocol's cancel request needs no free connection, and a pooler routes it to the backend.
        if self._is_psycopg:
            self.driver.cancel_safe(timeout=_CANCEL_TIMEOUT_SECONDS)
        return self._is_psycopg

    def cancel(self, force: bool) -> bool:
        self._disable_prepared_statements(self.control)
        parameters = {"tag": self.tag, "comment": self._tag_comment}
        # A backend belongs to its login role. A default role, as from ALTER ROLE ... SET role, can neither
        # see nor signal it. LOCAL prevents the change from leaking to a pooler's next client.
        self.control.exec_driver_sql("BEGIN")
        self.control.exec_driver_sql("SET LOCAL ROLE NONE")
        if self.handle.get("is_reusable"):
            self.control.execute(_CANCEL_LOCK_QUERY, parameters).close()
        rows = self.control.execute(_TERMINATE_QUERY if force else _CANCEL_QUERY, parameters).all()
        self.control.exec_driver_sql("COMMIT")
        return bool(rows)

    @property
    def _tag_comment(self) -> str:
        return f"/* {self.tag} */"

    @property
    def _is_psycopg(self) -> bool:
        return self.url.get_driver_name() == "psycopg"

    @contextlib.contextmanager
    def _use_autocommit(self) -> Iterator[None]:
        """Saves the round trips of BEGIN and COMMIT."""
        previous_autocommit, self.driver.autocommit = self.driver.autocommit, True
        try:
            yield
        finally:
            # The driver rejects the change on a lost connection, which must not replace the first error.
            with contextlib.suppress(Exception):
                self.driver.autocommit = previous_autocommit

    def _read_client_settings(self) -> object:
        """Return libpq's inputs other than the URL: its environment variables and its files' versions."""
        variables = {name: os.environ[name] for name in os.environ if name.startswith("PG")}
        options = {option.keyword.decode(): option.val for option in self.driver.pgconn.info}
        paths = [options.get(name) or default_path for name, default_path in _CREDENTIAL_FILES.items()]
        paths.append(variables.get("PGSERVICEFILE", "~/.pg_service.conf"))
        return variables, [_get_file_version(path) for path in paths]

    def _disable_prepared_statements(self, connection: Connection) -> None:
        """Behind a pooler, the next transaction may run on a backend that lacks the prepared statement."""
        if self._is_psycopg:
            driver: Any = connection.connection.driver_connection
            driver.prepare_threshold = None


def _get_file_version(path: str | bytes) -> tuple[int, int] | None:
    try:
        status = os.stat(os.path.expanduser(path))
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


class _StreamingCursor(TaggedCursor):
    """Streams rows. DECLARE is not used because it accepts only SELECT and disables parallel plans."""

    _rows: Iterator[Any] = iter(())

    def execute(self, statement: str, *parameters: Any) -> None:
        if is_empty_statement(statement):
            # psycopg's stream() raises an internal error on the response to an empty query.
            super().execute(statement, *parameters)
            return
        rows = self._stream_rows(statement, *parameters)
        self._rows = itertools.chain(list(itertools.islice(rows, 1)), rows)

    def fetchmany(self, size: int) -> list[Any]:
        return list(itertools.islice(self._rows, size))

    def _stream_rows(self, statement: str, *parameters: Any) -> Iterator[Any]:
        import psycopg

        size = BATCH_SIZE if psycopg.capabilities.has_stream_chunked() else 1
        pgconn, returns_rows = self.cursor.connection.pgconn, True
        try:
            yield from self.cursor.stream(f"{self.comment} {statement}", *parameters, size=size)
        except psycopg.ProgrammingError as error:
            # psycopg raises this error for a successful statement that has no result set.
            if error.sqlstate is not None or "didn't produce a result" not in str(error):
                raise
            returns_rows = False
        # In autocommit mode a commit error follows the statement's result, and psycopg discards it.
        if pgconn.error_message:
            raise psycopg.DatabaseError(pgconn.error_message.decode(errors="replace").strip())
        if returns_rows and self.cursor.pgresult is None:
            # psycopg reads the column descriptions from the first row, so an empty result has none.
            self.cursor.pgresult = pgconn.describe_prepared(b"")
