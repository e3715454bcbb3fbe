"""Selects the recipients of a task's status: one tab, all tabs of a principal, or every socket."""

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from deferral.model.errors import InvalidArgument
from deferral.store.subscriptions import WatchedTask

log = logging.getLogger("deferral.web")

EVERYONE = "everyone"


class Channel(NamedTuple):
    """None is a wildcard. A tuple, because in a joined string a tab id could match another principal."""

    principal_name: str | None = None
    tab_id: str | None = None


def get_socket_channels(principal_name: str, tab_id: str | None) -> set[Channel]:
    """Return the channels that a socket subscribes to."""
    return {Channel(), Channel(principal_name), Channel(principal_name, tab_id)}


class SubscriptionPolicy:
    """Subclass it to select the recipients of the `task-status` frames of one operator class."""

    def routing_channels(self, task: WatchedTask) -> Iterable[str] | None:
        """Return keys (`user:NAME`, `user:NAME:TAB`, `EVERYONE`), or None for all tabs of all subscribers.

        It runs on a worker thread for each change, and blocks all other frames until it returns.
        """
        return [
            key
            for name, tab_ids in task.subscribers.items()
            for key in [f"user:{name}:{tab_id}" for tab_id in tab_ids] or [f"user:{name}"]
        ]


class ChannelRouter:
    def __init__(self, policies: Mapping[str, SubscriptionPolicy]) -> None:
        for name, policy in policies.items():
            if not isinstance(name, str):
                raise InvalidArgument(f'policies are keyed by stored name, as "jobs.Export", not {name!r}')
            if isinstance(policy, type) or not callable(getattr(policy, "routing_channels", None)):
                raise InvalidArgument(
                    f'the policy for "{name}" must be an instance of a SubscriptionPolicy, not {policy!r:.80}'
                )
        self._policies, self._default_policy = dict(policies), SubscriptionPolicy()

    def get_channels(self, task: WatchedTask) -> set[Channel]:
        subscriber_channels = {Channel(name) for name in task.subscribers}
        try:
            keys = self._policies.get(task.operator, self._default_policy).routing_channels(task)
            if keys is None:
                return subscriber_channels
            return {channel for key in keys for channel in _parse_channel_key(key, task.subscribers)}
        except Exception:
            log.exception(
                "the policy for %s failed, so task %d is routed to its subscribers", task.operator, task.id
            )
            return subscriber_channels


def _parse_channel_key(key: str, subscribers: Collection[str]) -> list[Channel]:
    """A name may contain colons: `user:a:b` is the subscriber `a:b` if it exists, never all tabs of `a`."""
    if key == EVERYONE:
        return [Channel()]
    prefix, _, address = key.partition(":")
    if prefix != "user" or not address:
        raise InvalidArgument(f'a channel is "user:NAME", "user:NAME:TAB" or "{EVERYONE}", not {key!r:.80}')
    name_ends = [index for index, character in enumerate(f"{address}:") if character == ":"]
    subscriber_ends = [end for end in name_ends if address[:end] in subscribers]
    return [Channel(address[:end], address[end + 1 :] or None) for end in subscriber_ends or name_ends[:1]]
