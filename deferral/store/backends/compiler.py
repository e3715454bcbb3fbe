"""Compiling SQLAlchemy statements for execution on a driver's cursor."""

import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa


class CompiledStatement(NamedTuple):
    sql: str
    parameter_names: list[str]  # in positional order
    default_values: dict[str, Any]  # the values that are bound in the statement itself

    def bind_parameters(self, parameters: Mapping[str, Any]) -> list[Any]:
        values = {**self.default_values, **parameters}
        return [values[name] for name in self.parameter_names]


class StatementCompiler:
    """Compiles each statement object once, so define frequently executed statements as constants.

    `dialect` must have a positional paramstyle. Type processors and expanding parameters are not supported.
    """

    def __init__(self, dialect: sa.Dialect) -> None:
        self._dialect = dialect
        self._cache: weakref.WeakKeyDictionary[sa.Executable, CompiledStatement] = weakref.WeakKeyDictionary()

    def compile_statement(self, statement: Any) -> CompiledStatement:
        if (cached_statement := self._cache.get(statement)) is None:
            compiled = statement.compile(dialect=self._dialect)
            defaults = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
            cached_statement = CompiledStatement(compiled.string, compiled.positiontup, defaults)
            self._cache[statement] = cached_statement
        return cached_statement
