"""Proxies that override some methods of a DBAPI cursor and delegate the others."""

from typing import Any


class CursorProxy:
    def __init__(self, cursor: Any) -> None:
        self.cursor = cursor

    def __getattr__(self, name: str) -> Any:
        return getattr(self.cursor, name)


class TaggedCursor(CursorProxy):
    """Prefixes each statement with `comment`. A process list would truncate a suffix of a long one."""

    def __init__(self, cursor: Any, comment: str) -> None:
        super().__init__(cursor)
        self.comment = comment

    def execute(self, statement: str, *parameters: Any) -> None:
        self.cursor.execute(f"{self.comment} {statement}", *parameters)

    def executemany(self, statement: str, parameters: Any, **options: Any) -> None:
        self.cursor.executemany(f"{self.comment} {statement}", parameters, **options)
