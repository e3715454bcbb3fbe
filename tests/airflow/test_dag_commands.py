"""`deferral airflow`, with a separate service that loads an unchanged DAG file."""

import json

from deferral import Client
from tests.support.waiting import WAIT_TIMEOUT_SECONDS

DAG_FILE = """
from airflow.sdk import DAG, Asset, task

@task
def list_numbers(params):
    return list(range(params["count"]))

@task
def invert(number):
    return 1 / (2 - number)

@task
def add_numbers(numbers):
    return sum(numbers)

with DAG("sums", schedule="@daily", params={"count": 3}):
    add_numbers(invert.expand(number=list_numbers()))

with DAG("consumer", schedule=[Asset("orders")]):
    add_numbers([1])

with DAG("historic", fail_fast=True):
    add_numbers.override(depends_on_past=True)([1])
"""


def test_run_submits_dag_that_service_has_loaded(services, url):
    (services.directory / "etl.py").write_text(DAG_FILE)
    services.start_standalone(url, app=["deferral.airflow", "etl.py"])
    options = ["--conf", '{"count": 2}', "--logical-date", "2030-01-02T00:00:00Z"]
    submitted = services.run_command("airflow", "run", "etl.py", "sums", *options, db=url)
    assert (submitted.returncode, submitted.stdout) == (0, "sums@2030-01-02T00:00:00Z\n")

    failed = services.run_command("airflow", "run", "etl.py", "sums", "--wait", "--json", db=url)
    states = json.loads(failed.stdout)["tasks"]
    assert (failed.returncode, states["invert[2]"], states["add_numbers"]) == (1, "failed", "upstream_failed")
    with Client(url) as client:
        [total] = client.tasks(run=submitted.stdout.strip(), task_id="add_numbers")
        assert client.wait(total.id, WAIT_TIMEOUT_SECONDS).result == 1.5
        assert [(schedule.name, schedule.is_paused) for schedule in client.schedules()] == [("sums", True)]


def test_check_reports_each_dag(services):
    (services.directory / "etl.py").write_text(DAG_FILE)
    result = services.run_command("airflow", "check", "etl.py")
    lines = result.stdout.splitlines()
    assert result.returncode == 1
    assert lines[:3] == [
        "sums: supported",
        "consumer: supported (asset events do not start it; submit it manually)",
        "historic: not supported",
    ]
    assert "fail_fast" in lines[3]
    assert 'task "add_numbers": depends_on_past' in lines[4]


def test_run_requires_id_of_one_dag(services):
    (services.directory / "etl.py").write_text(DAG_FILE)
    result = services.run_command("airflow", "run", "etl.py")
    assert (result.returncode, result.stdout) == (2, "")
    assert "pass one of sums, consumer, historic as DAG_ID" in result.stderr
