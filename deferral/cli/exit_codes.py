"""The exit codes of the commands."""

from deferral.model.errors import Conflict, DatabaseUnavailable, DeferralError, InvalidArgument, TaskNotFound

FAILURE = 1  # the command ran, and a task or a check failed
INVALID_INPUT = 2
NOT_FOUND = 3
CONFLICT = 4
SETUP_ERROR = 5
DATABASE_UNAVAILABLE = 6
WAIT_TIMEOUT = 124  # the same code as timeout(1)

_CODES_BY_ERROR_CLASS = {
    InvalidArgument: INVALID_INPUT,
    TaskNotFound: NOT_FOUND,
    Conflict: CONFLICT,
    DatabaseUnavailable: DATABASE_UNAVAILABLE,
}


def get_exit_code(error: DeferralError) -> int:
    codes = (code for error_class, code in _CODES_BY_ERROR_CLASS.items() if isinstance(error, error_class))
    return next(codes, SETUP_ERROR)
