"""The settings of a process's services, validated together before any of them starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from deferral.model.errors import InvalidArgument
from deferral.model.names import validate_name

MAX_SLOTS, MAX_ASYNC_SLOTS = 4096, 50_000
_MAX_RETENTION_SECONDS = 100 * 366 * 86_400


@dataclass(frozen=True)
class Settings:
    """Durations are seconds. `lease` is by default 60 for a scheduler and 10 for a triggerer."""

    slots: int = 32
    queues: Sequence[str] = ()  # empty for every queue
    capacity: int = 100_000
    lease: float | None = None
    drain: float = 30
    async_slots: int = 1000  # with 0, each step of an async operator takes one of `slots`
    retention: float | None = None  # how long a scheduler keeps final tasks

    def __post_init__(self) -> None:
        if type(self.slots) is not int or not 1 <= self.slots <= MAX_SLOTS:
            raise InvalidArgument(f"slots must be an integer from 1 to {MAX_SLOTS}, not {self.slots!r}")
        if type(self.async_slots) is not int or not 0 <= self.async_slots <= MAX_ASYNC_SLOTS:
            raise InvalidArgument(
                f"async_slots must be an integer from 0 to {MAX_ASYNC_SLOTS}, not {self.async_slots!r}"
            )
        if type(self.capacity) is not int or not 1 <= self.capacity < 2**31:
            raise InvalidArgument(f"capacity must be an integer, 1 or more, not {self.capacity!r}")
        if self.lease is not None and not 0.5 <= self.lease <= 86_400:
            raise InvalidArgument(f"lease must be from 0.5 s to a day, not {self.lease!r} s")
        if not self.drain >= 0:
            raise InvalidArgument(f"drain must be zero or more seconds, not {self.drain!r}")
        if self.retention is not None and not 1 <= self.retention <= _MAX_RETENTION_SECONDS:
            raise InvalidArgument(f"retention must be from 1 s to 100 years, not {self.retention!r} s")
        for queue in self.queues:
            validate_name(queue, "queue")

    @property
    def scheduler_lease_seconds(self) -> float:
        return self.lease or 60

    @property
    def triggerer_lease_seconds(self) -> float:
        return self.lease or 10
