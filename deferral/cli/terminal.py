"""All command output. It masks secrets and escapes control characters to prevent terminal injection."""

import datetime as dt
import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from typing import Any

import typer

from deferral.model.secrets import mask_secrets, mask_text
from deferral.model.states import FAILURE_STATES, State
from deferral.monitoring import values

# Control characters except tab and newline, surrogates, line separators and bidirectional controls.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLORS_BY_STATE = dict.fromkeys(FAILURE_STATES, "red") | {
    State.SUCCESS: "green",
    State.RUNNING: "cyan",
    State.DEFERRED: "magenta",
    State.UP_FOR_RETRY: "yellow",
    State.ABORTING: "yellow",
}
_COLUMN_SEPARATOR = "  "
_MIN_LAST_COLUMN_WIDTH = 24


def escape_control_characters(text: str) -> str:
    return _UNSAFE_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], mask_text(text))


def format_single_line(text: str) -> str:
    return escape_control_characters(text).replace("\n", r"\n").replace("\t", r"\t")


def print_line(text: str = "") -> None:
    print(escape_control_characters(text), flush=True)


def print_stderr(text: str) -> None:
    """Print a diagnostic message that is not part of the machine-readable output."""
    print(escape_control_characters(text), file=sys.stderr, flush=True)


def print_page_url(url: str) -> None:
    """Print `url` without masking or logging it, because it can contain the login token."""
    print(f"The page is at {url}", flush=True)


def print_json(report: Any, *, indent: int | None = 2) -> None:
    print(json.dumps(mask_secrets(values.to_json_value(report)), indent=indent), flush=True)


def print_heading(text: str) -> None:
    print(f"\n{_apply_style(text, bold=True)}")


def format_datetime(value: dt.datetime | None, *, milliseconds: bool = False) -> str:
    if value is None:
        return ""
    import pendulum  # imported lazily to reduce startup time

    pattern = "YYYY-MM-DD HH:mm:ss.SSS" if milliseconds else "YYYY-MM-DD HH:mm:ss"
    return pendulum.instance(value).in_timezone("UTC").format(pattern)


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_ids(ids: Sequence[int]) -> str:
    return ", ".join(map(str, ids[:10])) + (f" and {len(ids) - 10:,} more" if len(ids) > 10 else "")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], *, truncate: bool = True) -> None:
    """Print one line per row. `truncate` limits the last column to the terminal width."""
    lines = [[name.upper() for name in header], *rows] if header else rows
    formatted_rows = [
        ["" if cell is None else format_single_line(str(cell)) for cell in line] for line in lines
    ]
    widths = [max(map(_get_display_width, column)) for column in zip(*formatted_rows, strict=True)][:-1]
    used_width = sum(widths) + len(_COLUMN_SEPARATOR) * len(widths)
    remaining_width = max(shutil.get_terminal_size().columns - used_width, _MIN_LAST_COLUMN_WIDTH)
    should_truncate = truncate and sys.stdout.isatty()
    for row_index, (line, cells) in enumerate(zip(lines, formatted_rows, strict=True)):
        if should_truncate and len(cells[-1]) > remaining_width:
            cells[-1] = f"{cells[-1][: remaining_width - 3]}..."
        is_header = bool(header) and row_index == 0
        padded_cells = [
            _apply_style(text, is_header, cell) + " " * (width - _get_display_width(text))
            for cell, text, width in zip(line, cells, [*widths, 0], strict=True)
        ]
        print(_COLUMN_SEPARATOR.join(padded_cells).rstrip())
    sys.stdout.flush()


def _get_display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _apply_style(text: str, bold: bool, cell_value: object = None) -> str:
    color = _COLORS_BY_STATE.get(cell_value) if isinstance(cell_value, State) else None
    if not (bold or color) or os.environ.get("NO_COLOR") or not sys.stdout.isatty():
        return text
    return typer.style(text, fg=color, bold=bold or None)
