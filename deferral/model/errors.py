"""Exception classes, and the stored form of the exception that ended a try."""

import difflib
import json
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from json.encoder import encode_basestring_ascii

from deferral.model.secrets import Secrets, mask_text


class TaskTimeout(BaseException):
    """The task exceeded a deadline other than that of a sensor or of one wait."""


class StepStopped(BaseException):
    """Interrupts a running step that is stopped for a reason other than a `TaskTimeout`."""


class DeferTimeout(Exception):
    """A wait exceeded the `timeout` argument of `defer`."""


class SensorTimeout(Exception):
    """A sensor exceeded its `timeout`. It is never retried."""


class TaskDeferralError(Exception):
    """A task could not defer or resume, or its trigger failed."""


class TaskSkipped(Exception):
    """Raise to end the task as skipped."""


class TaskFailed(Exception):
    """Raise to fail the task without a retry."""


class UpstreamFailed(TaskFailed):
    """Ends the task as `upstream_failed`. It is for an adapter whose conditions no trigger rule expresses."""


class DeferralError(Exception):
    """The engine rejected a request. The message states the cause and the fix."""


class InvalidArgument(DeferralError, ValueError):
    """An argument has an invalid type or value."""


class UnstorableValue(InvalidArgument, TypeError):
    """The codec cannot encode a value, because of its type or size."""


class UnreadableValue(DeferralError):
    """This process lacks the class or the encryption key to decode a stored value."""


class UnloadableClass(InvalidArgument):
    """A class is not loaded in this process, or cannot be imported by another process."""


class TaskNotFound(DeferralError, LookupError):
    """The task id or run name does not exist."""


class Conflict(DeferralError, ValueError):
    """The request conflicts with the stored state."""


class SetupError(DeferralError):
    """The database URL, driver or schema, or an app, is misconfigured."""


class DatabaseUnavailable(DeferralError):
    """The database did not complete a request."""


class AttributeNotSaved(AttributeError):
    """An earlier step changed this attribute, and its value could not be saved."""


_MAX_TEXT_LENGTH = 32_768
ENGINE_MODULE_PREFIXES = ("deferral.worker.", "deferral.authoring.", "triggerer.", "asyncio.")


@dataclass(frozen=True, slots=True)
class TaskError:
    """The error that ended a try. If a deadline stopped a running step, `traceback` is its stack."""

    type: str
    message: str
    traceback: str = ""

    @classmethod
    def from_exception(
        cls, error: BaseException, secrets: Secrets = (), *, include_traceback: bool = True
    ) -> TaskError:
        try:
            message = str(error)
        except Exception:
            message = "(its __str__ raised)"
        traceback_text = _format_user_traceback(error) if include_traceback else ""
        message = mask_and_truncate(message, secrets)
        return cls(type(error).__name__, message, mask_and_truncate(traceback_text, secrets))

    @classmethod
    def loads(cls, text: str | None) -> TaskError | None:
        return None if text is None else cls(*json.loads(text))

    def dumps(self) -> str:
        return f"[{', '.join(map(encode_basestring_ascii, (self.type, self.message, self.traceback)))}]"

    def __str__(self) -> str:
        return f"{self.type}: {self.message}"


def _format_user_traceback(error: BaseException) -> str:
    """Format the traceback without its leading engine frames, unless it has no other frames."""
    entry = error.__traceback__
    while entry and str(entry.tb_frame.f_globals.get("__name__")).startswith(ENGINE_MODULE_PREFIXES):
        entry = entry.tb_next
    return "".join(traceback.format_exception(type(error), error, entry or error.__traceback__))


def mask_and_truncate(text: str, secrets: Secrets) -> str:
    text = text and mask_text(text, secrets)
    if len(text) <= _MAX_TEXT_LENGTH:
        return text
    half_length, truncated_count = _MAX_TEXT_LENGTH // 2, len(text) - _MAX_TEXT_LENGTH
    return f"{text[:half_length]}\n[{truncated_count} characters truncated]\n{text[-half_length:]}"


def format_suggestion(value: object, choices: Iterable[str]) -> str:
    """Return an error message suffix with the closest match in `choices`, or an empty string."""
    matches = difflib.get_close_matches(str(value), list(choices), n=1)
    return f'; did you mean "{matches[0]}"?' if matches else ""
