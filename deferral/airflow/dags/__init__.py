"""Runs Airflow's DAGs as runs of the engine. A stored task refers to its DAG, which a service must load."""

from deferral.airflow.dags.registry import check_dag, get_dag_schedule, submit_dag

__all__ = ["check_dag", "get_dag_schedule", "submit_dag"]
