"""Measures commit-to-frame latency with many open WebSockets, and HTTP latency by task count."""

import argparse
import concurrent.futures
import contextlib
import itertools
import json
import multiprocessing
import re
import resource
import selectors
import socket
import statistics
import tempfile
import time

import psutil
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from benchmarks import environment
from deferral import Client
from deferral.model.clock import read_monotonic_clock
from deferral.store.migrate import upgrade
from tests.support.services import Services
from tests.support.waiting import WAIT_TIMEOUT_SECONDS
from tests.web.operators import EchoOperator
from tests.web.server import CHANGED_FRAME, SECRET, ApiClient, build_auth_headers

_TABS_PER_PRINCIPAL = 4
_TASKS_PER_PRINCIPAL = 10_000
_BROADCAST_COUNT = 10


@contextlib.contextmanager
def run_web_service(backend):
    """Yield a `Client` of a new database, an `ApiClient`, and the `deferral web` process."""
    with contextlib.ExitStack() as exit_stack:
        directory = exit_stack.enter_context(tempfile.TemporaryDirectory())
        url = f"sqlite:///{directory}/bench.db"
        if backend == "postgresql":
            url = exit_stack.enter_context(environment.create_durable_postgres()).create_database()
        upgrade(url)
        services = exit_stack.enter_context(Services(directory))
        process = services.start_command("web", "--port", 0, db=url, env={"DEFERRAL_WEB_SECRET": SECRET})
        api = ApiClient(process.wait_until(lambda: re.search(r"Open (\S+)/ ", process.output))[1])
        exit_stack.enter_context(api.exit_stack)
        yield exit_stack.enter_context(Client(url)), api, psutil.Process(process.pid)


def format_percentiles(latencies_seconds):
    percentiles = statistics.quantiles(latencies_seconds, n=100, method="inclusive")
    p50, p99, maximum = (1000 * value for value in (percentiles[49], percentiles[98], max(latencies_seconds)))
    return f"p50 {p50:7.1f}   p99 {p99:7.1f}   max {maximum:7.1f} ms"


class TabSockets:
    """Reads all sockets with one selector, so that the benchmark client is not the bottleneck."""

    def __init__(self, api, count):
        self.identities = [(f"user{index // _TABS_PER_PRINCIPAL}", f"tab{index}") for index in range(count)]
        self._selector = selectors.DefaultSelector()
        for principal_name, tab_id in self.identities:
            uri = parse_uri(f"{api.base_url.replace('http', 'ws', 1)}/ws?tab_id={tab_id}")
            connection = api.exit_stack.enter_context(
                socket.create_connection((uri.host, uri.port), WAIT_TIMEOUT_SECONDS)
            )
            protocol = ClientProtocol(uri)
            request = protocol.connect()
            request.headers.update(build_auth_headers(principal_name))
            protocol.send_request(request)
            connection.sendall(b"".join(protocol.data_to_send()))
            protocol.receive_data(connection.recv(65536))
            if protocol.events_received()[0].status_code != 101:
                raise SystemExit(f"the socket of {tab_id} was rejected")
            self._selector.register(connection, selectors.EVENT_READ, (protocol, tab_id))

    def iterate_frames(self, idle_timeout=WAIT_TIMEOUT_SECONDS):
        """Yield (tab_id, frame, timestamp) until no frame arrives for `idle_timeout` seconds."""
        while ready_events := self._selector.select(idle_timeout):
            for (connection, _, _, (protocol, tab_id)), _ in ready_events:
                if not (data := connection.recv(65536)):
                    raise SystemExit(f"the socket of {tab_id} was closed")
                protocol.receive_data(data)
                for pong in protocol.data_to_send():
                    connection.sendall(pong)
                for event in protocol.events_received():
                    if isinstance(event, Frame) and event.opcode is Opcode.TEXT:
                        yield tab_id, json.loads(event.data), read_monotonic_clock()

    def receive_frames(self, count, frame_type):
        matching_frames = (item for item in self.iterate_frames() if item[1]["type"] == frame_type)
        frames = list(itertools.islice(matching_frames, count))
        if len(frames) < count:
            raise SystemExit(f"received only {len(frames)} of {count} {frame_type} frames")
        return frames


def submit_at_rate(url, identities, count, rate):
    """Return each task's tab_id and the start time of its submit. Runs in a separate process."""
    submissions = {}
    with Client(url) as client:
        client.counts()
        first_submit_at = read_monotonic_clock()
        for index in range(count):
            time.sleep(max(first_submit_at + index / rate - read_monotonic_clock(), 0))
            # A prime stride, so that the tasks are distributed over the sockets.
            principal_name, tab_id = identities[index * 7919 % len(identities)]
            operator, started_at = EchoOperator(), read_monotonic_clock()
            submissions[client.submit(operator, owner=principal_name, tab_id=tab_id)] = tab_id, started_at
    return submissions


def measure_frame_latency(backend, socket_count, commit_count, rate):
    with run_web_service(backend) as (client, api, server):
        initial_rss = server.memory_info().rss
        tabs = TabSockets(api, socket_count)
        socket_kib = (server.memory_info().rss - initial_rss) / socket_count / 1024
        print(f"\n{backend}, {socket_count:,} open sockets ({socket_kib:.0f} KiB each)", end=", ")
        print(f"{commit_count:,} commits at {rate:g}/s")
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            future = executor.submit(submit_at_rate, client.url, tabs.identities, commit_count, rate)
            received_frames, submissions = tabs.receive_frames(commit_count, "task-status"), future.result()
        expected_tabs = {id: tab_id for id, (tab_id, _) in submissions.items()}
        if {frame["id"]: tab_id for tab_id, frame, _ in received_frames} != expected_tabs:
            raise SystemExit("a frame was misrouted or duplicated")
        delays = [received_at - submissions[frame["id"]][1] for _, frame, received_at in received_frames]
        print(f"  {'commit to its task-status frame':44}{format_percentiles(delays)}")

        broadcast_delays = []
        for _ in range(_BROADCAST_COUNT):
            list(tabs.iterate_frames(idle_timeout=1))
            started_at = read_monotonic_clock()
            client.submit(EchoOperator())
            frames = tabs.receive_frames(socket_count, CHANGED_FRAME["type"])
            broadcast_delays += [received_at - started_at for _, _, received_at in frames]
        label = "commit to `changed`, over every socket"
        print(f"  {label:44}{format_percentiles(broadcast_delays)}", flush=True)


def populate_tasks(client, start, end):
    """Create 10,000 tasks per subscriber, 99% of them final."""
    for offset in range(start, end, _TASKS_PER_PRINCIPAL):
        task_count, owner = min(_TASKS_PER_PRINCIPAL, end - offset), f"user{offset // _TASKS_PER_PRINCIPAL}"
        client.submit_many(
            [EchoOperator() for _ in range(task_count - task_count // 100)], owner=owner, run=f"run{offset}"
        )
        client.cancel_run(f"run{offset}")
        client.submit_many([EchoOperator() for _ in range(task_count // 100)], owner=owner)


def measure_request_latency(backend, task_counts, repeat_count):
    def time_request(principal_name, path):
        client.submit(EchoOperator())  # so that no response can be served from a cache
        headers, started_at = build_auth_headers(principal_name), read_monotonic_clock()
        api.send_request(None, f"GET /api/{path}", headers).raise_for_status()
        return read_monotonic_clock() - started_at

    with run_web_service(backend) as (client, api, _):
        api.get_json("root", "/api/tasks")
        for start, task_count in itertools.pairwise([0, *sorted(task_counts)]):
            populate_tasks(client, start, task_count)
            print(f"\n{backend}, {task_count:,} tasks")
            print(f"  {'counts, first request':44}{1000 * time_request('root', 'counts'):11.1f} ms")
            for label, principal_name, path in (
                ("counts", "root", "counts"),
                ("list", "root", "tasks"),
                ("list, from the middle", "root", f"tasks?before={task_count // 2}"),
                ("list, three states", "root", "tasks?state=scheduled,running,failed"),
                ("list, one run", "root", "tasks?run=run0"),
                ("one task", "root", f"tasks/{task_count // 2}"),
                ("a subscriber's counts", "user0", "counts"),
                ("a subscriber's list", "user0", "tasks"),
                ("a subscriber's list, one state", "user0", "tasks?state=failed"),
                ("search that matches nothing", "root", "tasks?search=nothing"),
            ):
                count = 3 if "search" in path else repeat_count
                latencies_seconds = [time_request(principal_name, path) for _ in range(count)]
                print(f"  {label:44}{format_percentiles(latencies_seconds)}", flush=True)
            if api.get_json("root", "/api/counts") != client.counts():
                raise SystemExit("/api/counts differs from Client.counts()")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.web", description=__doc__)
    parser.add_argument("--only", choices=["frames", "requests"])
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="default: both")
    parser.add_argument("--sockets", type=int, default=2000)
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--rate", type=float, default=100, help="commits per second")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=100)
    arguments = parser.parse_args()
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, arguments.sockets + 256), hard_limit))
    for backend in [arguments.database] if arguments.database else ["sqlite", "postgresql"]:
        if arguments.only != "requests":
            measure_frame_latency(backend, arguments.sockets, arguments.commits, arguments.rate)
        if arguments.only != "frames":
            measure_request_latency(backend, arguments.sizes, arguments.repeats)


if __name__ == "__main__":
    main()
