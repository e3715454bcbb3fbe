"""Validates and executes SQL statements with `:name` parameters, which the driver binds."""

import re
from collections.abc import Mapping
from typing import Any

from sqlalchemy import BindParameter, Connection, CursorResult, Dialect, bindparam, text

from deferral import InvalidArgument
from deferral.sql import syntax

# redshift_connector unescapes %% only outside the quotes and comments that this pattern matches.
_REDSHIFT_PERCENT_PATTERN = re.compile(r"""(?s)E'.*?(?<!\\)'|'[^']*'?|"[^"]*"?|--[^\n]*|/(?=\*).*?\*/|%""")


def validate_statements(sql: object) -> list[str]:
    statements = list(sql) if isinstance(sql, list | tuple) else [sql]
    if not statements:
        raise InvalidArgument("sql is an empty list; pass at least one statement")
    return [validate_statement(statement, "a statement or a list of statements") for statement in statements]


def validate_statement(sql: object, expected_form: str = "one statement") -> str:
    # An editor may start a .sql file with a byte order mark.
    statement = sql.removeprefix("\ufeff").strip() if isinstance(sql, str) else ""
    if not statement:
        raise InvalidArgument(f"sql must be {expected_form}, as a string that is not blank, not {sql!r:.100}")
    return statement


def validate_parameters(parameters: object) -> dict[str, Any]:
    if parameters is None:
        return {}
    if not isinstance(parameters, Mapping) or not all(isinstance(name, str) for name in parameters):
        raise InvalidArgument(
            'parameters must be a dict with str keys, such as {"day": ...} for :day in the SQL, '
            f"not this {type(parameters).__name__}"
        )
    return dict(parameters)


def execute_statement(
    connection: Connection, statement: str, parameters: Mapping[str, Any], options: Mapping[str, Any]
) -> CursorResult[Any]:
    """Bind each `:name` that is in `parameters` and outside quotes and comments. Send other text verbatim."""
    dialect = connection.dialect
    fragments, markers, binds = _split_statement(statement, parameters, dialect)
    if not markers:
        return connection.exec_driver_sql(statement, execution_options={**options, "no_parameters": True})
    # Only the markers are compiled, because SQLAlchemy would also rewrite matching text inside a literal.
    compiled = text("\0".join(markers)).bindparams(*binds.values()).compile(dialect=dialect)
    expanded_state = compiled.construct_expanded_state({name: parameters[name] for name in binds})
    values = expanded_state.positional_parameters if compiled.positional else expanded_state.parameters
    if values:
        is_redshift = dialect.driver == "redshift_connector"
        escape_fragment = _escape_for_redshift if is_redshift else compiled.post_process_text
        fragments = [escape_fragment(fragment) for fragment in fragments]
    else:
        options = {**options, "no_parameters": True}
    rendered_markers = [*expanded_state.statement.split("\0"), ""]
    sql = "".join(fragment + marker for fragment, marker in zip(fragments, rendered_markers, strict=True))
    return connection.exec_driver_sql(sql, values or None, execution_options=options)


def _split_statement(
    statement: str, parameters: Mapping[str, Any], dialect: Dialect
) -> tuple[list[str], list[str], dict[str, BindParameter[Any]]]:
    """Return the SQL fragments around the placeholders, a marker for each one, and the binds by name."""
    fragments, markers, position = [], [], 0
    binds: dict[str, BindParameter[Any]] = {}
    for match in syntax.find_placeholders(statement, dialect) if parameters else ():
        if (name := match["name"]) not in parameters:
            continue
        # A string after IN is a scalar, as in position(:substring IN :string).
        is_list = bool(match["operator"]) and not isinstance(parameters[name], str | bytes)
        if is_list and not parameters[name] and dialect.name == "postgresql":
            # SQLAlchemy's empty set has type integer, whereas '{}' takes the left operand's type.
            # OPERATOR() has at least the precedence of IN, which a bare = does not.
            markers.append(" OPERATOR(<>) ALL ('{}')" if match["negated"] else " OPERATOR(=) ANY ('{}')")
        else:
            if is_list or name not in binds:
                binds[name] = bindparam(name, expanding=is_list)
            markers.append((match["operator"] or "") + (f"(:{name})" if match["cast"] else f":{name}"))
        fragments.append(statement[position : match.start()])
        position = match.end()
    return [*fragments, statement[position:]], markers, binds


def _escape_for_redshift(fragment: str) -> str:
    return _REDSHIFT_PERCENT_PATTERN.sub(lambda match: "%%" if match[0] == "%" else match[0], fragment)
