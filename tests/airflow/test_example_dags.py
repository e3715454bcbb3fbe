"""Compares the outcomes of DAGs with those of Airflow's `dag.test()`, from record_dag_outcomes.py."""

import json
from importlib.metadata import version

import pytest

from deferral import InvalidArgument
from deferral.airflow import check_dag, submit_dag
from deferral.testing import Harness
from tests.airflow import example_dags
from tests.airflow.example_dags import EXAMPLE_DAGS, LOGICAL_DATE, REFUSED_FEATURES, RUNNABLE_DAGS

RECORDING = json.loads(example_dags.RECORDED_PATH.read_text())


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    with Harness(start=LOGICAL_DATE) as harness, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", example_dags.create_sleep_stub(tmp_path_factory.mktemp("bin")))
        yield harness


def get_task_instances(dag, tasks, expected_labels):
    """Return the tasks that are task instances in Airflow, by label."""
    instances = {task.task_id: task for task in tasks if ":" not in task.task_id}
    for task in dag.tasks:
        group = task.get_closest_mapped_task_group()
        labels = [label for label in instances if label.startswith(f"{task.task_id}[")]
        if labels and task.task_id in expected_labels:
            # Airflow does not expand a member of a group if an upstream task outside the group ends it.
            [instances[task.task_id]] = {
                instances[label].state: instances.pop(label) for label in labels
            }.values()
        elif labels:
            instances.pop(task.task_id, None)
        elif group is not None:  # Airflow has one instance of each member of an unexpanded group.
            instances[task.task_id] = instances[group.group_id]
    return {label: task for label, task in instances.items() if label not in dag.task_group_dict}


def test_recording_matches_installed_airflow():
    assert RECORDING["airflow_version"] == version("apache-airflow")
    assert RECORDING["dags"].keys() == RUNNABLE_DAGS.keys()


def test_most_examples_are_accepted():
    refused_ids = {dag_id for dag_id, dag in EXAMPLE_DAGS.items() if check_dag(dag)}
    assert refused_ids == REFUSED_FEATURES.keys()
    assert len(EXAMPLE_DAGS) == 121
    assert len(EXAMPLE_DAGS) - len(refused_ids) >= 95


@pytest.mark.parametrize(("dag_id", "feature"), REFUSED_FEATURES.items())
def test_rejection_names_feature(harness, dag_id, feature):
    assert feature in "\n".join(check_dag(EXAMPLE_DAGS[dag_id]))
    counts = harness.counts()
    with pytest.raises(InvalidArgument) as raised:
        submit_dag(harness, EXAMPLE_DAGS[dag_id])
    assert feature in str(raised.value)
    assert harness.counts() == counts


@pytest.mark.parametrize("dag_id", RUNNABLE_DAGS)
def test_outcome_matches_airflow(harness, dag_id):
    dag, expected = RUNNABLE_DAGS[dag_id], RECORDING["dags"][dag_id]
    run = submit_dag(harness, dag, logical_date=LOGICAL_DATE, conf=example_dags.CONFS.get(dag_id))
    harness.wait_for_run(run)
    instances = get_task_instances(dag, harness.tasks(run=run), expected["states"])
    errors = {label: str(task.error) for label, task in instances.items() if task.error}
    assert {label: task.state.value for label, task in instances.items()} == expected["states"], errors
    if "results" in expected:
        results = {label: task.result for label, task in instances.items() if task.result is not None}
        assert results == expected["results"]
