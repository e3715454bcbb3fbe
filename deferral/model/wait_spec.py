"""The stored description of a wait for several triggers, or for child tasks."""

import functools
import json
from collections.abc import Iterable, Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from deferral.model import encryption

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class ChildStatus(IntEnum):
    """Unless it is `NONE`, the parent's next step cannot start."""

    NONE = 0
    ACTIVE = 1  # if the parent's wait has ended, its children must be cancelled
    CANCELLED = 2


class WaitSpec(NamedTuple):
    """Stored as JSON in `Task.wait_spec`. The mappings have the members that have not fired, by keyword."""

    needs_all: bool = False  # for child tasks, true unless the first failure ends the wait
    timers: Mapping[str, int] = _EMPTY
    signals: Mapping[str, str] = _EMPTY
    coroutines: Mapping[str, str] = _EMPTY  # the stored names of the classes

    def remove_member(self, keyword: str) -> WaitSpec:
        members: Iterable[Any] = (
            {name: value for name, value in mapping.items() if name != keyword} for mapping in self[1:]
        )
        return WaitSpec(self.needs_all, *members)

    def has_member(self, keyword: str) -> bool:
        return keyword in self.timers or keyword in self.signals or keyword in self.coroutines

    @property
    def is_empty(self) -> bool:
        return not (self.timers or self.signals or self.coroutines)

    def dumps(self) -> str:
        return json.dumps(self, default=dict)


@functools.lru_cache(1024)
def load_wait_spec(text: str | None) -> WaitSpec:
    return WaitSpec(*json.loads(text or "[]"))


def list_coroutines(
    trigger: str, trigger_arguments: str, wait_spec: str | None
) -> list[tuple[str | None, str, str]]:
    """Return the keyword, stored name and stored arguments of each trigger that a runner must run."""
    if wait_spec is None:
        return [(None, trigger, trigger_arguments)]
    arguments = json.loads(encryption.decrypt(trigger_arguments))
    return [
        (keyword, name, arguments[keyword]) for keyword, name in load_wait_spec(wait_spec).coroutines.items()
    ]
