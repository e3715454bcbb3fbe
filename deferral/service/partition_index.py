"""A service's cache of the nonempty partitions, sorted so that a transaction need not query all of them."""

import bisect
from collections.abc import Callable, Hashable, Iterable, Mapping

# As `scheduling.get_sort_key`. The empty key sorts first, and marks a partition whose first task is unknown.
type SortKey = tuple[int, ...]
UNKNOWN_KEY: SortKey = ()


class PartitionIndex[G: Hashable]:
    """Each partition has a group, and a lower bound on the sort key of its first task."""

    def __init__(self, get_group: Callable[[str], G]) -> None:
        self.groups: dict[G, list[tuple[SortKey, str]]] = {}  # each sorted, and none empty
        self._get_group = get_group
        self._entries: dict[str, tuple[SortKey, G]] = {}

    def __contains__(self, partition_key: str) -> bool:
        return partition_key in self._entries

    def get_partitions(self, group: G) -> list[str]:
        return [partition_key for _, partition_key in self.groups.get(group, ())]

    def get_first_partitions(self, group: G, task_count: int) -> tuple[list[str], SortKey | None]:
        """Return the partitions that can hold the first `task_count` tasks, and the next one's sort key."""
        entries = self.groups.get(group, [])
        end_index = bisect.bisect_right(entries, UNKNOWN_KEY, key=lambda entry: entry[0]) + task_count
        next_sort_key = entries[end_index][0] if end_index < len(entries) else None
        return [partition_key for _, partition_key in entries[:end_index]], next_sort_key

    def add(self, partition_key: str, sort_key: SortKey = UNKNOWN_KEY) -> None:
        self.discard([partition_key])
        group = self._get_group(partition_key)
        self._entries[partition_key] = sort_key, group
        bisect.insort(self.groups.setdefault(group, []), (sort_key, partition_key))

    def discard(self, partition_keys: Iterable[str]) -> None:
        for partition_key in partition_keys:
            if (entry := self._entries.pop(partition_key, None)) is not None:
                sort_key, group = entry
                entries = self.groups[group]
                del entries[bisect.bisect_left(entries, (sort_key, partition_key))]
                if not entries:
                    del self.groups[group]

    def replace(self, sort_keys: Mapping[str, SortKey]) -> None:
        self._entries = {
            partition_key: (sort_key, self._get_group(partition_key))
            for partition_key, sort_key in sort_keys.items()
        }
        self.groups = {}
        for partition_key, (sort_key, group) in self._entries.items():
            self.groups.setdefault(group, []).append((sort_key, partition_key))
        for entries in self.groups.values():
            entries.sort()

    def rebuild_groups(self) -> None:
        """Call this when `get_group` may return different results."""
        self.replace({partition_key: sort_key for partition_key, (sort_key, _) in self._entries.items()})
