"""A minimal SQL lexer that distinguishes code from quoted text and comments in each dialect."""

import re
from collections.abc import Iterator

from sqlalchemy import Dialect

_PLACEHOLDER_PATTERN = (
    r"(?P<operator>(?i:\b(?P<negated>NOT\s+)?IN)\s+)?(?<![:\w\\]):(?P<name>\w+)(?=(?P<cast>::)|[^:\w]|\Z)"
)
_MYSQL_DIALECTS = ("mysql", "mariadb")
_IMPALA_DIALECTS = ("impala", "impala4")
_POSTGRESQL_DIALECTS = ("postgresql", "redshift", "duckdb")
_BACKSLASH_DIALECTS = (*_IMPALA_DIALECTS, "redshift", "snowflake")
_COMMENT_DELIMITER_PATTERN = re.compile(r"/\*|\*/")
_IGNORED_TEXT_PATTERN = re.compile(r"(?:[\s;]|--[^\r\n]*)*+(?P<comment_start>/\*)?")


def compile_prefix_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` to match, in any case, after a statement's leading whitespace and comments."""
    return re.compile(r"(?is)(?:\s|--[^\n]*|/\*.*?\*/)*+" + pattern)


def find_placeholders(statement: str, dialect: Dialect) -> Iterator[re.Match[str]]:
    """Yield a match for each `:name` in code, with any preceding `IN` or `NOT IN` and any following cast."""
    token_pattern = re.compile("|".join([*_get_non_code_patterns(dialect), _PLACEHOLDER_PATTERN]), re.DOTALL)
    position = 0
    while match := token_pattern.search(statement, position):
        position = _find_nested_comment_end(statement, match.start()) if match[0] == "/*" else match.end()
        if match["name"]:
            yield match


def is_empty_statement(statement: str) -> bool:
    """Return whether PostgreSQL would treat `statement` as an empty query."""
    position = 0
    while (match := _IGNORED_TEXT_PATTERN.match(statement, position)) and match["comment_start"]:
        position = _find_nested_comment_end(statement, match.start("comment_start"))
    return match is not None and match.end() == len(statement)


def _get_non_code_patterns(dialect: Dialect) -> list[str]:
    """Return patterns for quoted text and comments. A doubled quote matches as two adjacent literals."""
    name = dialect.name
    # In MySQL and PostgreSQL this is a server setting, which the dialect reads when it connects.
    has_backslash_escapes = name in _BACKSLASH_DIALECTS or getattr(dialect, "_backslash_escapes", False)
    patterns = [
        _build_quote_pattern("'", has_backslash_escapes),
        _build_quote_pattern('"', has_backslash_escapes and name in (*_MYSQL_DIALECTS, *_IMPALA_DIALECTS)),
        _build_quote_pattern("`", False),
    ]
    if name in _POSTGRESQL_DIALECTS:
        escape_string = r"\b[Ee]'(?:[^'\\]|\\.|'')*+'"
        dollar_quote = r"(?<![\w$])(?P<tag>\$(?!\d)\w*\$).*?(?P=tag)"
        return [*patterns, escape_string, dollar_quote, r"--[^\r\n]*", r"/\*"]
    if name in _MYSQL_DIALECTS:
        # 1--1 is a subtraction, and the server executes the contents of /*! */.
        return [*patterns, r"(?:#|--(?=\s))[^\n]*", r"/\*(?!M?!).*?\*/"]
    dialect_patterns = {
        "sqlite": [r"\[[^\]]*\]"],
        "snowflake": [r"(?<![\w$])\$\$.*?\$\$", r"(?<![:/])//[^\n]*"],
    }
    return [*patterns, *dialect_patterns.get(name, []), r"--[^\n]*", r"/\*.*?\*/"]


def _build_quote_pattern(quote: str, has_backslash_escapes: bool) -> str:
    content = rf"(?:[^{quote}\\]|\\.)" if has_backslash_escapes else f"[^{quote}]"
    return f"{quote}{content}*+{quote}"


def _find_nested_comment_end(statement: str, start: int) -> int:
    depth = 0
    for delimiter in _COMMENT_DELIMITER_PATTERN.finditer(statement, start):
        depth += 1 if delimiter[0] == "/*" else -1
        if not depth:
            return delimiter.end()
    return len(statement)
