"""The operators, strategies and dialects that the tests' engines load."""

import asyncio
import os
import time

from sqlalchemy import text
from sqlalchemy.dialects import registry

from deferral import BaseAsyncOperator, BaseOperator, current_context
from deferral.sql import CancelStrategy, SQLQueryOperator, connect
from tests.support.waiting import wait_until

# PostgreSQL under other names: one with a user's strategy, and one with no strategy.
for _name in ("customdb", "otherdb"):
    registry.register(_name, "sqlalchemy.dialects.postgresql.psycopg", "PGDialect_psycopg")
registry.register("redshift.plaintext", "tests.sql.warehouses.redshift_dialect", "PlaintextDialect")


class CustomDBStrategy(CancelStrategy):
    backends = ("customdb",)

    def open(self, connection, limit):
        connection.exec_driver_sql(f"SET application_name = '{self.tag}'")

    def cancel(self, force):
        terminate_sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :tag"
        return bool(self.control.execute(text(terminate_sql), {"tag": self.tag}).all())


class QueryOperator(SQLQueryOperator):
    """Writes its pid to a note. The long `kill_grace` ensures that only a successful cancel stops it."""

    def __init__(self, kill_grace=600, **kwargs):
        super().__init__(kill_grace=kill_grace, **kwargs)

    def execute(self, context):
        context.note(pid=os.getpid())
        return super().execute(context)


class RetrySqlOperator(QueryOperator):
    """Runs `retry_sql` instead of `sql` in every try after the first."""

    def __init__(self, *, retry_sql, **kwargs):
        super().__init__(**kwargs)
        self.retry_sql = retry_sql

    def execute(self, context):
        if context["try_number"] > 1:
            self.sql = self.retry_sql
        return super().execute(context)


class StreamingOperator(QueryOperator):
    """Reads rows indefinitely. With `is_blocking`, it reads one batch and then sleeps indefinitely."""

    def __init__(self, *, is_blocking=False, **kwargs):
        super().__init__(**kwargs)
        self.is_blocking = is_blocking

    def handle_rows(self, batches):
        next(batches)
        current_context().note(is_fetching=True)
        while self.is_blocking:
            time.sleep(0.01)
        return sum(map(len, batches))


class StopWaitingOperator(BaseOperator):
    """Executes `first_sql`, waits until a stop is requested, and then executes `second_sql`."""

    def __init__(self, *, conn_id, first_sql, second_sql, is_shielded=False):
        super().__init__(kill_grace=600)
        self.conn_id, self.first_sql, self.second_sql, self.is_shielded = (
            conn_id,
            first_sql,
            second_sql,
            is_shielded,
        )

    def execute(self, context):
        if self.first_sql is None:
            self._wait_for_stop(context)
        with connect(self.conn_id, autocommit=True) as connection:
            if self.is_shielded:
                with context.shield():
                    self._execute_statements(context, connection)
            else:
                self._execute_statements(context, connection)

    def on_kill(self):
        # Delays the interrupt, so that only the connection's stop check can prevent `second_sql`.
        time.sleep(0.3)

    def _execute_statements(self, context, connection):
        if self.first_sql is not None:
            connection.exec_driver_sql(self.first_sql)
            self._wait_for_stop(context)
        connection.exec_driver_sql(self.second_sql)
        connection.commit()

    def _wait_for_stop(self, context):
        context.note(is_waiting=True)
        wait_until(context.stop_requested)


class ConnectOperator(BaseOperator):
    """Executes `sql` through `connect`, with the API that `method` selects."""

    def __init__(self, *, conn_id, sql, method, cleanup_sql=None):
        super().__init__(kill_grace=600)
        self.conn_id, self.sql, self.method, self.cleanup_sql = conn_id, sql, method, cleanup_sql

    def execute(self, context):
        context.note(pid=os.getpid())
        with connect(self.conn_id) as connection:
            match self.method:
                case "pandas":
                    import pandas

                    return pandas.read_sql(text(self.sql), connection).to_dict("list")
                case "driver":
                    return connection.connection.cursor().execute(self.sql).fetchall()
                case "server_cursor":
                    return connection.execute(
                        text(self.sql), execution_options={"stream_results": True}
                    ).all()
                case "suppress_errors":
                    while True:
                        try:
                            connection.exec_driver_sql(self.sql)
                        except Exception:
                            connection.rollback()

    def on_cleanup(self, context):
        if self.cleanup_sql:
            with connect(self.conn_id) as connection:
                connection.exec_driver_sql(self.cleanup_sql)


class ThreadedQueryOperator(BaseOperator):
    def __init__(self, *, conn_id, sql):
        super().__init__(kill_grace=600)
        self.conn_id, self.sql = conn_id, sql

    async def execute(self, context):
        return await asyncio.to_thread(self._run_query)

    def _run_query(self):
        with connect(self.conn_id) as connection:
            return connection.exec_driver_sql(self.sql).scalar()


class AsyncQueryOperator(BaseAsyncOperator, ThreadedQueryOperator):
    execute = ThreadedQueryOperator.execute


class PidReportingOperator(BaseOperator):
    """Writes its pid to a note after connecting, so that later CPU time is attributable to the query."""

    def __init__(self, *, conn_id, sql):
        super().__init__(kill_grace=600)
        self.conn_id, self.sql = conn_id, sql

    def execute(self, context):
        with connect(self.conn_id) as connection:
            context.note(pid=os.getpid())
            return connection.exec_driver_sql(self.sql).scalar()
