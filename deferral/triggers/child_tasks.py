"""A trigger that runs further tasks, and fires when they have ended."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from deferral.authoring.operator import BaseOperator
from deferral.authoring.submission import build_new_tasks
from deferral.authoring.trigger import BaseTrigger
from deferral.model import codec, encryption
from deferral.model.errors import InvalidArgument
from deferral.model.wait_spec import WaitSpec

# They are stored in one transaction of the scheduler.
MAX_CHILD_COUNT = 20_000
MAX_CHILDREN_SIZE = 64 * codec.MIB


@dataclass(frozen=True)
class ChildrenEnded:
    """The stored event. The resume reads the children's rows, so their results have no combined limit."""

    fail_fast: bool
    listed_count: int  # any further children are arguments of these


class ChildTasks(BaseTrigger):
    """Submits `operators`, with their `>>` links, in the transaction that defers.

    The event is their results, in order. A failed child fails the parent's try and stops its siblings. With
    `fail_fast=False` they all run, and the event is their final `TaskInstance`s.
    """

    def __init__(self, operators: Iterable[BaseOperator], *, fail_fast: bool = True) -> None:
        if isinstance(operators, str) or not isinstance(operators, Iterable):
            raise InvalidArgument(f"ChildTasks takes a list of operators, not {operators!r:.80}")
        self.operators = list(itertools.islice(operators, MAX_CHILD_COUNT + 1))
        _check_count(len(self.operators))
        self.fail_fast = bool(fail_fast)

    def _get_deferral_fields(self, now: int) -> dict[str, Any]:
        new_tasks = build_new_tasks(self.operators, "ChildTasks")
        _check_count(len(new_tasks))  # now with the tasks that are arguments
        children = codec.to_compact_json([(*task[:7], [*task.upstream_indexes]) for task in new_tasks])
        if len(children) > MAX_CHILDREN_SIZE:
            raise InvalidArgument(
                f"the arguments of the child tasks are over {MAX_CHILDREN_SIZE // codec.MIB} MiB in total; "
                "store the data externally and pass references"
            )
        return {
            "trigger": self.stored_name,
            "children": children,
            "wait_spec": WaitSpec(needs_all=not self.fail_fast).dumps(),
            "event": encryption.dump_value(ChildrenEnded(self.fail_fast, len(self.operators)), "the event"),
        }


def _check_count(child_count: int) -> None:
    if child_count > MAX_CHILD_COUNT:
        raise InvalidArgument(
            f"ChildTasks takes at most {MAX_CHILD_COUNT:,} operators; give each child a share of the rest"
        )
