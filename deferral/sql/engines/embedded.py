"""Cancel strategies for SQLite and DuckDB, whose queries run in the step's process."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Engine

from deferral.sql.cursors import CursorProxy
from deferral.sql.strategy import CancelStrategy
from deferral.sql.syntax import compile_prefix_pattern

_CTE_WRITE_PATTERN = compile_prefix_pattern(r"WITH\b.*\b(?:INSERT|UPDATE|DELETE|REPLACE\s+INTO)\b")


class _EmbeddedStrategy(CancelStrategy):
    def interrupt(self) -> bool:
        self.driver.interrupt()
        return True

    def cancel(self, force: bool) -> bool:
        """No query is running after the driver call has returned or the process has exited."""
        return False


class SQLite(_EmbeddedStrategy):
    backends = ("sqlite",)

    def wrap_cursor(self, cursor: Any, options: Mapping[str, Any]) -> Any:
        return _SQLiteCursor(cursor)


class _SQLiteCursor(CursorProxy):
    """Begins a transaction for `WITH ... INSERT`, which sqlite3 autocommits: it checks the first keyword."""

    def execute(self, statement: str, *parameters: Any) -> None:
        self._begin_if_needed(statement)
        self.cursor.execute(statement, *parameters)

    def executemany(self, statement: str, parameters: Any) -> None:
        self._begin_if_needed(statement)
        self.cursor.executemany(statement, parameters)

    def _begin_if_needed(self, statement: str) -> None:
        driver = self.cursor.connection
        isolation_level = driver.isolation_level  # None in autocommit
        if isolation_level is not None and not driver.in_transaction and _CTE_WRITE_PATTERN.match(statement):
            self.cursor.execute(f"BEGIN {isolation_level}")


class DuckDB(_EmbeddedStrategy):
    """The dialect runs every cursor on one connection, so one interrupt cancels all of them."""

    backends = ("duckdb",)

    def create_engine(self, *, autocommit: bool) -> Engine:
        engine = super().create_engine(autocommit=False)
        if autocommit:
            # The dialect has no isolation levels, and DuckDB autocommits unless it receives BEGIN.
            vars(engine.dialect)["do_begin"] = lambda driver: None
        return engine
