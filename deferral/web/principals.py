"""The authenticated identity of a request."""

import datetime as dt
from dataclasses import dataclass

from deferral.model.clock import to_timestamp
from deferral.model.errors import InvalidArgument
from deferral.model.names import validate_name


@dataclass(frozen=True)
class Principal:
    """`name` matches the `owner` argument of `submit`. Its WebSockets close at `expires_at`."""

    name: str
    admin: bool = False
    expires_at: dt.datetime | None = None

    def __post_init__(self) -> None:
        validate_name(self.name, "a principal's name")
        # A string such as "false" is truthy, and would grant admin access.
        if not isinstance(self.admin, bool):
            raise InvalidArgument(f"admin must be True or False, not {self.admin!r:.80}")
        if self.expires_at is not None:
            to_timestamp(self.expires_at, "expires_at")

    @property
    def subscriber_filter(self) -> str | None:
        """The subscriber whose tasks this principal can access, or None for all tasks."""
        return None if self.admin else self.name

    @property
    def role(self) -> str:
        """The first part of the `actor` in the history entries of this principal's requests."""
        return f"web:{self.name}"

    @property
    def remaining_seconds(self) -> float:
        if self.expires_at is None:
            return float("inf")
        return (self.expires_at - dt.datetime.now(dt.UTC)).total_seconds()
