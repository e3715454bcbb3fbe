"""Detects a secret by its name, or by the surrounding syntax.

This runs in the scheduler's loop for every log line. Each quantifier is possessive or bounded, and a scan
resumes after the matched value, so the cost is linear in the text's length.
"""

import functools
import re
from collections.abc import Iterator

type TextRange = tuple[int, int]

# Common values under a secret name that are settings rather than secrets.
SETTING_VALUES = frozenset(
    {"true", "false", "none", "null", "yes", "no", "on", "off", "enabled", "disabled", "auto", "default"}
    | {"required", "optional", "basic", "bearer", "digest", "oauth", "oauth2", "kerberos", "ldap", "plain"}
)

_PROSE_WORDS = ("token", "secret", "secrets", "credential", "credentials", "auth")
_MAX_NAME_LENGTH = 200
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|\W")
# Whole words only: `api_token` is a secret, `max_tokens` and `tokenizer` are not.
_SECRET_NAME = re.compile(
    r"""(?<![^_])(?:
        [^_]*?pass(?:word|wd|phrase)s? | pwd | secrets? | credentials? | authorization | cookie
        | (?<!^num_)(?<!^max_)(?<!^min_)(?<!per_) token (?!_(?:url|uri|ids?)$)
        | (?:api|access|private|secret|encryption|signing|account|subscription)_?key | access_signature
        | (?<!first_)(?<!second_)(?<!single_)(?<!multi_) (?:db|pg|ssh)?pass (?=\d*$)
    )\d*(?![^_])
    # A property of a secret, such as `token_count` or `secret_key_file`, is not one.
    (?!(?:_key)?_(?:
        counts?|limit|length|len|size|min|max|total|usage|used|budget|cost|rate|index|type|names?|arn|version
        |file|filename|path|dir|directory|endpoint|expiry|expires|expiration|ttl|lifetime|timeout|policy
        |required|enabled
    )(?![^_]))""",
    re.VERBOSE,
)
_AUTH_NAME = re.compile(r"(?i:(?:^|[_.-])auth)$|[a-z]Auth$")

# Every name that the patterns below accept contains one of these.
_KEYWORD = re.compile(r"pass|pwd|secret|credential|auth|cookie|token|key|sig")
# A password may contain "/" and "@". The lookahead excludes a port, as in host:8080/a@b.
_URL_PASSWORD = re.compile(r"://[^\s:/]{0,256}+:(?!\d{1,5}/)([^\s@]{1,1024}+(?:@[^\s/@]{0,256}+){0,8})@")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?:
        (?P<flag>--[\w-]++)[ ]++(?!-)
        | (?P<name>[\w.-]++)(?P<separator>(?:\\*+["'])?[ ]*+(?:=(?!=)|:(?!:))|\\*+["'],)(?P<space>[ \t]*+)
    )""",
    re.VERBOSE,
)
# An unterminated value, as in a truncated line, extends to the end of the line.
_QUOTED_VALUE = re.compile(
    r"""b?"((?:[^"\\\n]|\\.)*+)
    | b?'((?:[^'\\\n]|\\.|'')*+)
    | (\\++["'])((?:(?!\3)(?:\\++.?|[^\n]))*+)  # quoted inside another string
    | \{(?!["'\\\s])((?:[^}\n]|\}\})*+)  # ODBC
    """,
    re.VERBOSE,
)
_BRACKET_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|[][(){}\n]""")
# Punctuation ends the value only where it separates fields or closes an enclosing string.
_BARE_VALUE = re.compile(
    r"""(?:
        [^\s;&,"')\\] | \\(?!["'])
        | [;&,](?![\w.-]{1,40}+=|[A-Z][A-Za-z ]{1,40}+=|[\s"']|$)
        | ["')](?![\s,;:.)\]}"']|$)
    )++""",
    re.VERBOSE,
)
_CONTAINER_START = re.compile(r"""[(\[{](?:[][)}{"'\\\s*]|b["']|[\w.]++[,\]])""")
_SEMICOLON_VALUE = re.compile(r"""[^;="'\n]{1,128}+(?=;)""")
_HEADER_VALUE = re.compile(r"""(?:[^\n\r"'\\]|(?<==)"[^"\n]{0,4096}+")++""")
_JSON_LITERAL = re.compile(r"[\w.+-]++")
# After "= ": the expression in a traceback's `token = fetch()`, or the field that follows an empty value.
_NOT_A_VALUE = re.compile(r"await |[A-Za-z_][\w.]*+(?:[(\[]|=\w)")


def is_secret_name(name: str) -> bool:
    return len(name) < _MAX_NAME_LENGTH and _matches_secret_name(name)


@functools.lru_cache(4096)
def _matches_secret_name(name: str) -> bool:
    if _KEYWORD.search(name.lower()) is None:
        return False
    return _SECRET_NAME.search(_WORD_BOUNDARY.sub("_", name).lower()) is not None


def is_auth_name(name: str) -> bool:
    """Whether `name` is like `auth` or `http_auth`, whose value is often `(user, password)`."""
    return name[-4:].lower() == "auth" and _AUTH_NAME.search(name[-5:]) is not None


def is_secret_header(name: str) -> bool:
    """Whether `name` is an HTTP header or a command-line option that precedes a secret."""
    if name.startswith(("--no-", "--ask-")) or name.endswith("-stdin") or "=" in name or " " in name:
        return False
    if name.startswith("-") or name.lower() in ("authorization", "cookie"):
        return is_secret_name(name)
    # A header ends with its secret word, unlike a host such as `token-service`.
    prefix, _, last_word = name.rpartition("-")
    return bool(prefix) and is_secret_name(name if last_word.lower() == "key" else last_word)


def find_secret_ranges(text: str) -> list[TextRange]:
    """Return the start and end offsets of each value that the syntax of `text` identifies as a secret."""
    if "=" not in text and ":" not in text and "-" not in text and "," not in text:
        return []
    ranges = [match.span(1) for match in _URL_PASSWORD.finditer(text)] if "@" in text else []
    if _KEYWORD.search(text.lower()):
        ranges.extend(_find_assigned_values(text))
    return ranges


def _find_assigned_values(text: str) -> Iterator[TextRange]:
    position = 0
    while assignment := _ASSIGNMENT.search(text, position):
        position = assignment.end()
        if _is_secret_assignment(text, assignment) and (value_range := _find_value(text, assignment)):
            position = value_range[1]
            value = text[value_range[0] : value_range[1]]
            if value and not _is_placeholder(assignment, value):
                yield value_range


def _is_secret_assignment(text: str, assignment: re.Match[str]) -> bool:
    name, separator, start = assignment["name"], assignment["separator"], assignment.start()
    if name is None:
        return is_secret_header(assignment["flag"])
    if separator[-1] == ",":  # the repr of a header pair or of an argument list
        return is_secret_header(name) and text.startswith(("'", '"', "b'", "\\"), assignment.end())
    if separator == ":" and not assignment["space"]:  # a header, unless it is in a URL or an ARN
        return is_secret_header(name) and text[start - 1] not in "/:"
    if separator == "=" and name.lower().endswith(("sig", "signature")) and text[start - 1] in "?&;":
        return True
    return is_secret_name(name) or is_auth_name(name)


def _find_value(text: str, assignment: re.Match[str]) -> TextRange | None:
    name, separator, start = assignment["name"] or "", assignment["separator"] or "", assignment.end()
    if quoted := _QUOTED_VALUE.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    if _CONTAINER_START.match(text, start):
        return start + 1, _find_closing_bracket(text, start)
    if separator[-1:] == "=" and assignment["space"] and _NOT_A_VALUE.match(text, start):
        return None
    if separator[-1:] == ":" and separator[0] in "\"'\\":
        match = _JSON_LITERAL.match(text, start)
    elif name.lower().endswith(("authorization", "cookie")) and text[assignment.start() - 1] not in "?&":
        match = _HEADER_VALUE.match(text, start)
    else:
        match = _BARE_VALUE.match(text, start)
        # In an ODBC or Azure connection string a value may contain spaces.
        if match and text[assignment.start() - 1] == ";" and text.startswith(" ", match.end()):
            match = _SEMICOLON_VALUE.match(text, start) or match
    return match.span() if match else None


def _find_closing_bracket(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKET_TOKEN.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0 or token[0] == "\n":
            return token.start()
    return len(text)


def _is_placeholder(assignment: re.Match[str], value: str) -> bool:
    """Whether `value` is a setting, a variable in source code, a count or prose."""
    name = assignment["name"] or ""
    if value.lower() in SETTING_VALUES or value.startswith(("self.", "os.environ", "$(", "${")):
        return True
    if name == "PWD":
        return value.startswith("/")
    is_label = assignment["separator"] == ":"
    if name.lower() == "pass":  # a test report: "PASS=12", "PASS: test_name"
        return is_label or (value.isdigit() and len(value) < 4)
    # "invalid token: signature has expired"
    return is_label and name.lower().endswith(_PROSE_WORDS) and name.isalpha() and value.isalpha()
