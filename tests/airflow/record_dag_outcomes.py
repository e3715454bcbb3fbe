"""Records the outcomes of Airflow's own `dag.test()` in dag_outcomes.json.

    .venv-airflow/bin/python -m tests.airflow.record_dag_outcomes [DAG_ID...]

After an upgrade of Airflow, read each new or changed example before you run this: some use the network.
"""

import contextlib
import json
import os
import sys
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import freezegun

import tests.airflow.conftest  # noqa: F401 (It creates a temporary AIRFLOW_HOME.)

# These branch on the current time.
CLOCK_DEPENDENT_PREFIXES = ("example_branch_datetime_operator", "example_weekday_branch_operator")


def store_dags():
    """Create Airflow's database, and store the DAGs in it."""
    from airflow.dag_processing.bundles.manager import DagBundlesManager
    from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db
    from airflow.utils.db import initdb

    initdb()
    manager = DagBundlesManager()
    manager.sync_bundles_to_db()
    for bundle in manager.get_all_dag_bundles():
        bundle.initialize()
        dag_bag = BundleDagBag(dag_folder=bundle.path, bundle_path=bundle.path, bundle_name=bundle.name)
        sync_bag_to_db(dag_bag, bundle.name, bundle.version)


def run_dag(dag, logical_date, conf, *, include_results):
    is_clock_dependent = dag.dag_id.startswith(CLOCK_DEPENDENT_PREFIXES)
    with (
        freezegun.freeze_time(logical_date, tick=True) if is_clock_dependent else contextlib.nullcontext(),
        # `dag.test()` would parse and store every example again.
        mock.patch("airflow.dag_processing.dagbag.BundleDagBag"),
        mock.patch("airflow.dag_processing.dagbag.sync_bag_to_db"),
    ):
        dag_run = dag.test(logical_date=logical_date, run_conf=conf)
    states, results = {}, {}
    for instance in dag_run.get_task_instances():
        label = instance.task_id if instance.map_index < 0 else f"{instance.task_id}[{instance.map_index}]"
        states[label] = str(instance.state)
        if (
            include_results
            and (result := instance.xcom_pull(instance.task_id, map_indexes=instance.map_index)) is not None
        ):
            results[label] = result
    return {"states": states, "results": results} if include_results else {"states": states}


def record_outcomes(dag_ids):
    os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "true"
    os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = str(Path(__file__).with_name("dag_files"))
    from tests.airflow import example_dags

    os.environ["PATH"] = example_dags.create_sleep_stub(Path(os.environ["AIRFLOW_HOME"]))
    store_dags()
    outcomes = json.loads(example_dags.RECORDED_PATH.read_text())["dags"] if dag_ids else {}
    for dag_id in dag_ids or example_dags.RUNNABLE_DAGS:
        outcomes[dag_id] = run_dag(
            example_dags.RUNNABLE_DAGS[dag_id],
            example_dags.LOGICAL_DATE,
            example_dags.CONFS.get(dag_id),
            include_results=dag_id in example_dags.SEMANTICS_DAGS,
        )
        recording = {"airflow_version": version("apache-airflow"), "dags": outcomes}
        example_dags.RECORDED_PATH.write_text(json.dumps(recording, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    record_outcomes(sys.argv[1:])
