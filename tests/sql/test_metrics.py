"""The query cancellation metrics."""

import re

import pytest

from deferral import Client
from tests.sql import app
from tests.sql.app import QueryOperator
from tests.sql.helpers import cancel_task_and_wait, start_query
from tests.support.waiting import wait_until


@pytest.mark.slow
def test_cancels_are_counted_as_sent_confirmed_and_failed(services, sqlite_url, warehouses, marker):
    services.start_scheduler(sqlite_url, "--lease", "10", app=app.__name__)
    with Client(sqlite_url) as client:
        for conn_id in ("postgresql", "pgbouncer", "otherdb"):
            warehouse = warehouses[conn_id]
            operator = QueryOperator(conn_id=conn_id, sql=warehouse.build_infinite_query(marker))
            cancel_task_and_wait(client, start_query(client, warehouse, marker, operator))

    def get_cancel_counts():
        metrics_text = services.run_command("metrics", db=sqlite_url).stdout
        samples = re.findall(
            r'(?m)^deferral_query_cancels_(\w+)_total\{engine="(\w+)".* (\S+)$', metrics_text
        )
        return set(samples) if len(samples) > 2 else None

    assert wait_until(get_cancel_counts) == {
        ("sent", "postgresql", "2.0"),
        ("confirmed", "postgresql", "2.0"),
        ("failed", "otherdb", "1.0"),
    }
