"""Multi-process deployments for each executor: a scheduler, a triggerer and the step processes."""

import itertools
import json
import signal
import uuid

from celery import Celery

from deferral import Client
from deferral.model.metrics import Metrics
from deferral.store import broker_queries, processes
from deferral.store.database import Database
from tests.support.event_log import EventLog
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

OPERATORS_MODULE = "tests.executors.operators"
CELERY_APP = "tests.celery.app:app"


class Cluster:
    """`start` starts the services that run no steps. `add_runner` starts a process that runs steps."""

    def __init__(self, services, url):
        self.services, self.url = services, url
        self.client = Client(url)
        self._database = Database(url)
        self._name_counter = itertools.count(1)

    def close(self):
        self.client.close()
        self._database.close()

    def start(self):
        self.services.start_triggerer(self.url, app=OPERATORS_MODULE)

    def submit(self, operator_class, **arguments):
        """Submit an instance of `operator_class`, and return its task id and its `EventLog`."""
        event_log = EventLog(self.services.directory / f"events-{next(self._name_counter)}.jsonl")
        return self.client.submit(operator_class(event_log=event_log, **arguments)), event_log

    def start_task(self, operator_class, **arguments):
        """Like `submit`, but return after the task has recorded its first event."""
        id, event_log = self.submit(operator_class, **arguments)
        wait_until(event_log.read_events, description=f"task {id} to start")
        return id, event_log

    def wait_for_state(self, id, state):
        wait_until(
            lambda: self.client.get(id).state == state, description=f"task {id} to reach state {state}"
        )

    def wait_for_completion(self, id):
        return self.client.wait(id, WAIT_TIMEOUT_SECONDS)

    def get_state_history(self, id):
        return [entry.state for entry in self.client.history(id)]

    def suspend_process_tree(self, process):
        """Suspend the process tree while holding SQLite's write lock, so that it cannot be the holder."""
        self._database.run_transaction(lambda _: process.signal_tree(signal.SIGSTOP))

    def list_processes(self, role):
        return [
            process for process in self._database.run_query(processes.list_processes) if process.role == role
        ]

    def get_metric_total(self, metric, **labels):
        """Return the sum of the samples of `metric` that match `labels`, as of the last heartbeats."""
        return sum(
            value
            for process in self._database.run_query(processes.list_processes)
            for name, sample_labels, value in Metrics.loads(process.metrics).iter_samples()
            if name == metric and labels.items() <= sample_labels.items()
        )


class LocalCluster(Cluster):
    def add_runner(self, slots=2, lease=60, drain=30):
        options = "--slots", slots, "--lease", lease, "--drain", drain
        return self.services.start_scheduler(self.url, *options, app=OPERATORS_MODULE)


class CeleryCluster(Cluster):
    """Uses unique queue names, so that tests can share a broker."""

    def __init__(self, services, url, broker):
        super().__init__(services, url)
        self.broker_url = broker
        self.default_queue = self.generate_queue_name()
        self.settings = {
            "task_default_queue": self.default_queue,
            "control_exchange": self.default_queue,
            "broker_connection_retry_on_startup": True,
        }
        self.celery = Celery(broker=broker, set_as_current=False)
        self.celery.conf.update(self.settings)

    def close(self):
        super().close()
        self.celery.close()

    def generate_queue_name(self):
        return f"test-{uuid.uuid4().hex}"

    def start(self):
        super().start()
        self.add_scheduler()

    def build_environment(self, **register_options):
        return {
            "DEFERRAL_DB": self.url,
            "TEST_BROKER": self.broker_url,
            "TEST_SETTINGS": json.dumps(self.settings),
            "TEST_REGISTER": json.dumps(register_options),
            "TMPDIR": str(self.services.directory),
        }

    def add_scheduler(self, *options, app=()):
        options = "--executor", "celery", "--celery-app", CELERY_APP, *options
        return self.services.start_scheduler(self.url, *options, app=app, env=self.build_environment())

    def add_runner(self, slots=2, *, options=(), **register_options):
        common_options = "--without-mingle", "--without-gossip", "--loglevel=INFO"
        options = (
            "--concurrency",
            slots,
            "--hostname",
            f"worker{next(self._name_counter)}@test",
            *common_options,
            *options,
        )
        return self.services.start_python(
            "-m",
            "celery",
            "--app",
            CELERY_APP,
            "worker",
            *options,
            env=self.build_environment(**register_options),
        )

    def add_ready_worker(self, *arguments, **keyword_arguments):
        worker = self.add_runner(*arguments, **keyword_arguments)
        worker.wait_for_output("@test ready.")
        return worker

    def list_queued_steps(self):
        return self._database.run_query(broker_queries.list_queued_steps)

    def consume_messages(self):
        """Remove all messages from the default queue, and return their task arguments."""
        messages = []
        with self.celery.connection_for_write() as connection:
            queue = self.celery.amqp.queues[self.default_queue](connection.default_channel)
            queue.declare()
            while (message := queue.get(no_ack=True, accept=["application/json"])) is not None:
                messages.append(message.payload[0])
        return messages
