"""SQLAlchemy expressions whose SQL depends on the database, or must contain a literal."""

from collections.abc import Iterable
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from deferral.store.schema import COUNTER

type Expression = sa.ColumnElement[Any]
type Select = sa.Select[*tuple[Any, ...]]

_encode_json = msgspec.json.Encoder().encode


def to_json(value: object) -> str:
    """For ids, names and stored values. Users' values need `model.codec`, which preserves NaN."""
    return _encode_json(value).decode()


def inline_integer(value: int) -> Expression:
    """Render `value` in the SQL text. A cached plan cannot use a bound parameter's value."""
    return sa.literal_column(f"{value:d}", sa.Integer)


ZERO, ONE = inline_integer(0), inline_integer(1)


def bind_jsonb(name: str) -> Expression:
    """A PostgreSQL parameter whose value is already JSON text, so that no driver encodes it again."""
    return sa.cast(sa.bindparam(name, type_=sa.Text), JSONB)


def is_in(column: Expression, values: str | Iterable[int | str]) -> Expression:
    """Test membership in `values`, or in the list parameter of that name.

    The list is bound as one JSON array. `in_()` binds each element, so each length would be another
    statement to compile and prepare, and a long list would exceed the limit on parameters.
    """
    if isinstance(values, str):
        return _InJsonArray(column, sa.bindparam(values, type_=sa.Text))
    return _InJsonArray(column, sa.literal(to_json(list(values)), sa.Text))


class _InJsonArray(FunctionElement[Any]):
    # Not typed as Boolean: on SQLite, SQLAlchemy would append "= 1", which disables the index.
    inherit_cache = True


@compiles(_InJsonArray, "sqlite")
def _compile_sqlite_membership(element: _InJsonArray, compiler: SQLCompiler, **options: Any) -> str:
    column, array = element.clauses
    items = sa.func.json_each(array).table_valued("value")
    return compiler.process(column.in_(sa.select(items.c.value)), **options)


@compiles(_InJsonArray, "postgresql")
def _compile_postgresql_membership(element: _InJsonArray, compiler: SQLCompiler, **options: Any) -> str:
    column, array = element.clauses
    item = sa.func.jsonb_array_elements_text(sa.cast(array, JSONB)).column_valued()
    items = sa.select(sa.cast(item, sa.BigInteger) if isinstance(column.type, sa.Integer) else item)
    # ANY over an array is one index scan, whereas IN over a subquery is planned as a join.
    return compiler.process(column == sa.any_(sa.func.array(items.scalar_subquery())), **options)


def unpack_json_rows(backend_name: str, name: str, *types: sa.types.TypeEngine[Any]) -> list[Expression]:
    """Return the columns of the parameter `name`, which is a list of tuples with those `types`."""
    if backend_name == "sqlite":
        row = sa.func.json_each(sa.bindparam(name, type_=sa.Text)).table_valued("value").c.value
        values = [sa.func.json_extract(row, f"$[{index}]") for index in range(len(types))]
    else:
        row = sa.func.jsonb_array_elements(bind_jsonb(name)).table_valued("value").c.value
        values = [sa.func.jsonb_array_element_text(row, inline_integer(index)) for index in range(len(types))]
    return [sa.cast(value, value_type) for value, value_type in zip(values, types, strict=True)]


class CurrentSnapshot(FunctionElement[str]):
    """The statement's snapshot, in PostgreSQL's text format `xmin:xmax:xip_list`."""

    inherit_cache = True


@compiles(CurrentSnapshot, "sqlite")
def _compile_sqlite_snapshot(element: CurrentSnapshot, compiler: SQLCompiler, **options: Any) -> str:
    # SQLite has a single writer, so no earlier transaction is ever in progress.
    snapshot = sa.select(sa.func.printf("0:%d:", COUNTER.c.value + 1)).where(COUNTER.c.name == "batch")
    return compiler.process(snapshot.scalar_subquery(), **options)


@compiles(CurrentSnapshot, "postgresql")
def _compile_postgresql_snapshot(element: CurrentSnapshot, compiler: SQLCompiler, **options: Any) -> str:
    return compiler.process(sa.cast(sa.func.txid_current_snapshot(), sa.Text), **options)
