"""With many pools or queues, a scheduler iteration visits only the partitions that hold the next tasks."""

import random
from unittest import mock

import pytest

from deferral.store import scheduling
from tests.store.simulation import NoOpOperator, finish_step

PARTITION_COUNT, SLOT_COUNT = 150, 8


@pytest.mark.parametrize("option", ["pool", "queue"])
def test_iteration_visits_few_partitions_and_preserves_priority_order(simulation, option):
    generator = random.Random(1)
    for index in range(PARTITION_COUNT if option == "pool" else 0):
        simulation.set_pool(f"tenant{index}", 2)
    operators = [
        NoOpOperator(priority=generator.randrange(20), **{option: f"tenant{index % PARTITION_COUNT}"})
        for index in range(2 * PARTITION_COUNT)
    ]
    priorities = {
        id: operator.priority
        for id, operator in zip(simulation.submit_many(operators), operators, strict=True)
    }
    scheduler, started_ids = simulation.create_scheduler(SLOT_COUNT), []

    with mock.patch.object(scheduling, "lock_ready_tasks", wraps=scheduling.lock_ready_tasks) as lock_ready:
        while len(started_ids) < len(operators):
            for step in scheduler.run_once():
                started_ids.append(step.id)
                finish_step(step)

    assert started_ids == sorted(priorities, key=lambda id: (-priorities[id], id))
    assert max(len(call.args[1]) for call in lock_ready.call_args_list) <= scheduling.MAX_PARTITIONS_PER_QUERY
