"""Imports drivers once in the fork server, which saves each slot about a second."""

import contextlib

from deferral.authoring.registry import module_finders
from deferral.sql.strategy import create_strategy
from deferral.sql.urls import get_url, list_conn_ids

# The DuckDB and Snowflake drivers start threads, which do not survive a fork.
_FORK_SAFE_BACKENDS = ("postgresql", "mysql", "mariadb", "sqlite", "impala", "impala4")


def preload_drivers() -> None:
    module_finders.append(lambda: ["deferral.sql"])
    for conn_id in list_conn_ids():
        # An invalid URL is reported by the task that uses it.
        with contextlib.suppress(Exception):
            if get_url(conn_id).get_backend_name() in _FORK_SAFE_BACKENDS:
                create_strategy(conn_id)
