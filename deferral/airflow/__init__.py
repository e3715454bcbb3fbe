"""Runs Airflow's DAGs, operators, sensors and triggers unchanged, with no Airflow service."""

import importlib.util

if importlib.util.find_spec("airflow") is None:
    raise ModuleNotFoundError(
        'deferral.airflow needs apache-airflow: install the "airflow" extra', name="airflow"
    )

from deferral.airflow.dags import check_dag, get_dag_schedule, submit_dag
from deferral.airflow.operator import AirflowOperator
from deferral.airflow.supervisor import NeedsAirflow
from deferral.airflow.trigger import AirflowTrigger

__all__ = ["AirflowOperator", "AirflowTrigger", "NeedsAirflow", "check_dag", "get_dag_schedule", "submit_dag"]
