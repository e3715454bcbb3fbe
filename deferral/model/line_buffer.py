"""Splits a text stream into log lines, and limits their size."""

from collections import deque
from collections.abc import Iterable

from deferral.model.clock import read_monotonic_clock

MAX_LINE_LENGTH = 16 * 1024
# Characters in the start of one try's log. Each line also counts `LINE_OVERHEAD` for its row.
MAX_LOG_SIZE = 2 * 1024 * 1024
LINE_OVERHEAD = 16
# Of the lines after `MAX_LOG_SIZE`, only a tail within both of these limits is kept.
MAX_TAIL_SIZE, MAX_TAIL_LINE_COUNT = 256 * 1024, 2000
# A tail is buffered for this long, which bounds the writes that an endless output causes.
TAIL_FLUSH_DELAY_SECONDS = 2
_FRAME_INTERVAL_SECONDS = 1


class LineBuffer:
    """A carriage return ends a frame, such as one state of a progress bar, which the next overwrites.

    At most one frame per second becomes a line, and the last always does. An unterminated frame waits, since
    it could end within a secret, which would then not be masked.
    """

    __slots__ = ("_is_frame_logged", "_last_frame", "_next_frame_at", "_partial_line", "_truncated_count")

    def __init__(self) -> None:
        self._partial_line, self._truncated_count = "", 0
        self._last_frame, self._is_frame_logged, self._next_frame_at = "", False, 0.0

    def feed(self, text: str) -> list[str]:
        """Return the lines that `text` completes."""
        *terminated_fragments, remainder = text.split("\n")
        is_buffered = self._partial_line or self._last_frame or remainder
        if not is_buffered and len(text) <= MAX_LINE_LENGTH and "\r" not in text:
            return terminated_fragments
        lines = []
        for fragment in terminated_fragments:
            self._append_frames(fragment)
            lines += self._end_line()
        self._append_frames(remainder)
        if self._last_frame and not self._is_frame_logged and read_monotonic_clock() >= self._next_frame_at:
            self._is_frame_logged = True
            self._next_frame_at = read_monotonic_clock() + _FRAME_INTERVAL_SECONDS
            lines.append(self._last_frame)
        return lines

    def flush_partial_line(self) -> list[str]:
        return self._end_line() if self._partial_line or self._last_frame else []

    def _append_frames(self, fragment: str) -> None:
        *terminated_frames, remainder = fragment.split("\r")
        for text in terminated_frames:
            self._append_text(text)
            if (frame := self._pop_text()).strip() and frame != self._last_frame:
                self._last_frame, self._is_frame_logged = frame, False
        self._append_text(remainder)

    def _append_text(self, text: str) -> None:
        remaining_length = MAX_LINE_LENGTH - len(self._partial_line)
        self._partial_line += text[:remaining_length]
        self._truncated_count += max(0, len(text) - remaining_length)

    def _pop_text(self) -> str:
        text = self._partial_line
        if self._truncated_count:
            text += f" [{self._truncated_count} characters truncated]"
        self._partial_line, self._truncated_count = "", 0
        return text

    def _end_line(self) -> list[str]:
        line = self._pop_text() or self._last_frame
        is_logged = self._is_frame_logged and line == self._last_frame
        self._last_frame, self._is_frame_logged = "", False
        return [] if is_logged else [line]


class LogTail:
    """The most recent lines, within `MAX_TAIL_SIZE` and `MAX_TAIL_LINE_COUNT`, each with an integer key."""

    def __init__(self) -> None:
        self.lines: deque[tuple[int, str]] = deque()
        self._size = 0

    def add_lines(self, new_lines: Iterable[tuple[int, str]]) -> None:
        lines = self.lines
        for line in new_lines:
            lines.append(line)
            self._size += len(line[1])
        while self._size > MAX_TAIL_SIZE or len(lines) > MAX_TAIL_LINE_COUNT:
            self._size -= len(lines.popleft()[1])
