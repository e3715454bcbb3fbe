"""Two schedulers, two triggerers, one standalone service and their database, with fault injection."""

import signal
import threading
import time
from collections import Counter

import psutil

from tests.chaos import events
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

LEASE_SECONDS = 2
_APP_MODULE = "tests.chaos.app"
# The recipients of a signal: a service's main process, its process tree (a host failure), or one
# descendant (a slot, a runner or the fork server). The scope `shared_slot` is for schedulers only.
_SIGNAL_SCOPES = ("service", "host", "child")


def plan_faults(random, signal_count, restart_count):
    """Return shuffled faults. Signal faults are chosen round-robin, so that a short run covers every type."""
    signal_faults = [
        (fault_type, role, scope)
        for scope in _SIGNAL_SCOPES
        for role in ("scheduler", "triggerer")
        for fault_type in ("SIGKILL", "SIGSTOP")
    ]
    signal_faults += [(fault_type, "scheduler", "shared_slot") for fault_type in ("SIGKILL", "SIGSTOP")] * 2
    faults = [signal_faults[index % len(signal_faults)] for index in range(signal_count)]
    faults += [("restart", "database", ("crash", "clean")[index % 2]) for index in range(restart_count)]
    random.shuffle(faults)
    return faults


class _Service:
    def __init__(self, role, process):
        self.role, self.process = role, process
        self.is_suspended = False

    @property
    def is_ready(self):
        return " ready on " in self.process.output

    @property
    def is_eligible_target(self):
        return not self.is_suspended and self.is_ready


class Cluster:
    def __init__(self, services, postgres, url, timers, random):
        self._services, self._postgres, self._url = services, postgres, url
        self._timers, self._random = timers, random
        self._service_processes = [
            self._start_service(role) for role in ("scheduler", "triggerer") * 2 + ("standalone",)
        ]
        self._restart_thread = None
        self._descendants = []  # must exit after their service does
        self.fault_counts = Counter()

    def _start_service(self, role):
        options = ["--lease", LEASE_SECONDS, *(["--slots", 16] if role != "triggerer" else [])]
        return _Service(role, getattr(self._services, f"start_{role}")(self._url, *options, app=_APP_MODULE))

    @property
    def is_healthy(self):
        return not self._is_database_restarting and all(
            service.is_eligible_target for service in self._service_processes
        )

    @property
    def _is_database_restarting(self):
        return self._restart_thread is not None and self._restart_thread.is_alive()

    def inject_fault(self, fault_type, role, scope):
        """Inject the fault and return True, or return False if there is currently no eligible target."""
        is_injected = (
            self._restart_database(scope)
            if fault_type == "restart"
            else self._signal_service(fault_type, role, scope)
        )
        self.fault_counts[fault_type] += is_injected
        return is_injected

    def _restart_database(self, restart_mode):
        # A service exits with an error if the database is unavailable during its startup.
        if self._is_database_restarting or not all(service.is_ready for service in self._service_processes):
            return False
        # The restart runs in a thread, so that client requests are also sent during the outage.
        self._restart_thread = threading.Thread(
            target=self._postgres.restart, kwargs={"crash": restart_mode == "crash"}
        )
        self._restart_thread.start()
        return True

    def _signal_service(self, fault_type, role, scope):
        eligible_services = [
            service
            for service in self._service_processes
            if service.role in (role, "standalone") and service.is_eligible_target
        ]
        if not eligible_services or self._is_database_restarting:
            return False
        service = self._random.choice(eligible_services)
        process = service.process
        if scope in ("child", "shared_slot"):
            children = [
                child
                for child in process.list_descendants()
                if scope == "child" or events.is_async_process(child.pid)
            ]
            return bool(children) and self._signal_child(fault_type, service, self._random.choice(children))
        send_signal = process.signal_tree if scope == "host" else process.send_signal
        if fault_type == "SIGSTOP":
            self._suspend_process(service, send_signal, is_host_suspension=scope == "host")
        else:
            self._descendants += process.list_descendants()
            send_signal(signal.SIGKILL)
            process.wait()
            self._service_processes[self._service_processes.index(service)] = self._start_service(
                service.role
            )
        return True

    def _signal_child(self, fault_type, service, child):
        if fault_type == "SIGSTOP":
            return self._suspend_process(
                service, lambda signal_number: _try_send_signal(child, signal_number)
            )
        return _try_send_signal(child, signal.SIGKILL)

    def _suspend_process(self, service, send_signal, *, is_host_suspension=False):
        """Most suspensions exceed the lease, so the process resumes after its tasks were reassigned."""
        suspended_at = time.time()

        def resume_process():
            if is_host_suspension:
                pids = [child.pid for child in service.process.list_descendants()]
                events.record_event("host_resumed", None, suspended_at=suspended_at, pids=pids)
            send_signal(signal.SIGCONT)
            service.is_suspended = False

        service.is_suspended = True
        self._timers.enter(self._random.uniform(0.5, 2.5) * LEASE_SECONDS, 0, resume_process)
        return send_signal(signal.SIGSTOP) is not False

    def get_unexpected_exits(self):
        """Return one message per service that exited without an injected fault."""
        return [
            f"a {service.role} exited with {service.process.wait()}: {service.process.output[-2000:]}"
            for service in self._service_processes
            if not service.process.is_running
        ]

    def count_output_matches(self, text):
        return sum(process.output.count(text) for process in self._services.processes)

    def stop_services(self):
        """Stop the services with SIGTERM, and yield a message per unclean exit or leaked process."""
        yield from self.get_unexpected_exits()
        for service in self._service_processes:
            self._descendants += service.process.list_descendants()
            if service.process.is_running and (exit_code := service.process.stop()):
                yield f"a {service.role} exited with {exit_code} on SIGTERM"
        for child in self._descendants:
            try:
                wait_until(lambda child=child: not (child.is_running() and is_alive(child.pid)))
            except AssertionError:
                yield f"process {child.pid} is still running after its service exited"
        if traceback_count := self.count_output_matches("Traceback"):
            yield f"the services printed {traceback_count} tracebacks"

    def wait_for_database(self):
        if self._restart_thread is not None:
            self._restart_thread.join()


def _try_send_signal(child, signal_number):
    try:
        child.send_signal(signal_number)
    except psutil.NoSuchProcess:
        return False
    return True
