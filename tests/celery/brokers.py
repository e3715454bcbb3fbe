"""Temporary brokers. Most tests use Redis, or the broker at $TEST_CELERY_BROKER if it is set."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
import redis

from tests.support.servers import HOST, _Server, find_free_port, require_program


class Redis(_Server):
    """Persistence is disabled, so a restart loses all messages."""

    def __init__(self):
        self._executable = require_program("redis-server")
        super().__init__("redis")
        self.url = f"redis://{HOST}:{self.port}/0"

    def start(self):
        self._start_process(
            [self._executable, "--bind", HOST, "--port", self.port, "--save", ""],
            self._is_accepting_connections,
        )

    def stop(self):
        self._stop_process(signal.SIGKILL)

    def flush_messages(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def _is_accepting_connections(self):
        with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return client.ping()


class RabbitMq(_Server):
    """A single node that listens only on loopback. `settings` configure its `rabbit` application."""

    # The wrapper script on PATH would switch to the system's RabbitMQ user and directories.
    _EXECUTABLE = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")

    def __init__(self, **settings):
        if not self._EXECUTABLE.exists():
            pytest.skip("rabbitmq-server is not installed")
        super().__init__("rabbitmq")
        self.url = f"amqp://guest:guest@{HOST}:{self.port}//"
        erlang_terms = ", ".join(f"{{{name}, {value}}}" for name, value in settings.items())
        config_path = self._directory / "advanced.config"
        config_path.write_text(f"[{{rabbit, [{erlang_terms}]}}].")
        config_path.chmod(0o644)

    def start(self):
        directory, epmd_port = self._directory, find_free_port()
        environment = {
            "HOME": directory,
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": epmd_port,
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": HOST,
            "RABBITMQ_NODE_PORT": self.port,
            "RABBITMQ_DIST_PORT": find_free_port(),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_CONF_ENV_FILE": directory / "env.conf",
            "RABBITMQ_CONFIG_FILE": directory / "rabbitmq.conf",
            "RABBITMQ_ADVANCED_CONFIG_FILE": directory / "advanced.config",
            "RABBITMQ_ENABLED_PLUGINS_FILE": directory / "enabled_plugins",
            "RABBITMQ_MNESIA_BASE": directory / "data",
            "RABBITMQ_LOG_BASE": directory,
            "RABBITMQ_LOGS": "-",
        }
        assignments = [f"{name}={value}" for name, value in environment.items()]
        # Erlang would otherwise start epmd as a daemon, which would survive the process group.
        command = ["env", *assignments, "sh", "-c", f"epmd & exec {self._EXECUTABLE}"]
        self._start_process(command, lambda: "Server startup complete" in self.output)

    def stop(self):
        self._stop_process(signal.SIGKILL)


@contextlib.contextmanager
def start_broker():
    if configured_url := os.environ.get("TEST_CELERY_BROKER"):
        yield configured_url
        return
    with Redis() as server:
        yield server.url
