"""`Engine` embedded in user scripts."""

import signal
import textwrap

import pytest

from tests.processes.cluster import get_descendant_pids, wait_for_exit

SCRIPT_PREAMBLE = """
import os, signal, sys, time
from pathlib import Path
from deferral import BaseOperator, Engine
from tests.processes.operators import EchoOperator, JobOperator, DeferringOperator
from tests.support.event_log import EventLog

url, event_log = {url!r}, EventLog(Path({event_log_path!r}))
"""


@pytest.fixture
def script_launcher(services, event_log):
    def start_script(cluster, script_body):
        source = SCRIPT_PREAMBLE.format(url=cluster.url, event_log_path=str(event_log.path))
        (services.directory / "jobs.py").write_text(source + textwrap.dedent(script_body))
        return services.start_python("jobs.py")

    return start_script


def wait_for_output(process):
    assert process.wait() == 0, process.output
    return process.output


def test_engine_runs_script_classes_and_preserves_signal_handlers_and_logging(cluster, script_launcher):
    host_process = script_launcher(
        cluster,
        """
        import logging

        class DoublingOperator(BaseOperator):
            def execute(self, context):
                print("only in the task's log")
                return 2 * context["upstream"]["EchoOperator"]

        def get_process_settings():
            return [*map(signal.getsignal, signal.valid_signals())], [*logging.root.handlers]

        if __name__ == "__main__":
            initial_settings = get_process_settings()
            with Engine(url) as engine:
                id = engine.submit(DoublingOperator(), upstream=engine.submit(EchoOperator(21)))
                print(engine.wait(id).result, get_process_settings() == initial_settings)
        """,
    )

    assert wait_for_output(host_process) == "42 True\n"


def test_script_with_classes_requires_main_guard(sqlite_cluster, script_launcher):
    host_process = script_launcher(
        sqlite_cluster,
        """
        class ScriptOperator(BaseOperator):
            pass

        with Engine(url) as engine:
            engine.submit(ScriptOperator())
        """,
    )

    assert host_process.wait() == 1
    assert 'under `if __name__ == "__main__":`' in host_process.output.splitlines()[-1]
    assert sqlite_cluster.tasks() == []


def test_script_without_classes_requires_no_main_guard(sqlite_cluster, script_launcher):
    host_process = script_launcher(
        sqlite_cluster,
        "with Engine(url) as engine: print(engine.wait(engine.submit(EchoOperator('ran'))).result)",
    )

    assert wait_for_output(host_process) == "ran\n"


def test_classes_imported_inside_block_run_without_affecting_active_tasks(
    sqlite_cluster, script_launcher, services, event_log
):
    (services.directory / "late_import.py").write_text(
        textwrap.dedent("""
        from deferral import BaseOperator, BaseTrigger, TriggerEvent

        class LateImportTrigger(BaseTrigger):
            async def run(self):
                yield TriggerEvent("fired")

        class LateImportOperator(BaseOperator):
            def execute(self, context, event=None):
                return event or self.defer(trigger=LateImportTrigger(), method_name="execute")
        """)
    )
    host_process = script_launcher(
        sqlite_cluster,
        """
        with Engine(url) as engine:
            ids = engine.submit_many([JobOperator(event_log), DeferringOperator(event_log)])
            event_log.wait_for_event("trigger_start")
            from late_import import LateImportOperator
            print(engine.wait(engine.submit(LateImportOperator())).result)
            event_log.release_barrier()
            print(*(engine.wait(id).state for id in ids))
        """,
    )

    assert wait_for_output(host_process) == "fired\nsuccess success\n"
    assert len(event_log.get_pids("trigger_start")) == 1


def test_block_exit_drains_and_next_block_resumes_deferral(cluster, script_launcher, event_log):
    host_process = script_launcher(
        cluster,
        """
        import threading, psutil
        deferred_log, running_log = event_log / "deferred", event_log / "running"

        def release_barrier_during_drain():
            deferred_log.wait_for_event("trigger_cleanup")
            event_log.release_barrier()

        with Engine(url, drain=600) as engine:
            ids = engine.submit_many([JobOperator(event_log), DeferringOperator(deferred_log)])
            event_log.wait_for_event("launch")
            deferred_log.wait_for_event("trigger_start")
            threading.Thread(target=release_barrier_during_drain).start()
        print(*(engine.get(id).state for id in ids), psutil.Process().children(recursive=True))

        with Engine(url, drain=0) as engine:
            deferred_log.release_barrier()
            print(engine.wait(ids[1]).state)
            id = engine.submit(JobOperator(running_log))
            running_log.wait_for_event("launch")
        print(engine.get(id).state, running_log.event_names[1])
        """,
    )

    *first_lines, failure_line, last_line = wait_for_output(host_process).splitlines()
    assert (first_lines, last_line) == (["success deferred []", "success"], "failed kill job1 shutdown")
    assert failure_line.startswith("deferral.scheduler: task failed id=3 label=JobOperator")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm-handler"])
def test_first_signal_drains_and_second_signal_exits_immediately(
    sqlite_cluster, script_launcher, event_log, signal_number
):
    host_process = script_launcher(
        sqlite_cluster,
        """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        with Engine(url, drain=600) as engine:
            engine.wait(engine.submit_many([JobOperator(event_log), DeferringOperator(event_log)])[0])
        """,
    )
    event_log.wait_for_event("launch", 2)
    event_log.wait_for_event("trigger_start")
    descendant_pids = get_descendant_pids(host_process)

    host_process.signal_group(signal_number)
    event_log.wait_for_event("trigger_cleanup")
    assert sqlite_cluster.get(1).state == "running"
    host_process.signal_group(signal_number)

    host_process.wait()
    wait_for_exit(descendant_pids)
    assert sqlite_cluster.get_transitions(1)[-1] == "aborting orphaned"


@pytest.mark.slow
@pytest.mark.parametrize("has_fork", [False, True], ids=["no-fork", "surviving-fork"])
def test_killed_host_leaves_no_process_and_orphans_step_immediately(
    sqlite_cluster, script_launcher, event_log, has_fork
):
    host_process = script_launcher(
        sqlite_cluster,
        f"""
        with Engine(url, lease=3600) as engine:
            if {has_fork} and not os.fork():
                event_log.record_event("fork")
            else:
                engine.submit(JobOperator(event_log))
            time.sleep(600)
        """,
    )
    event_log.wait_for_event("launch")
    descendant_pids = set(get_descendant_pids(host_process)) - (
        {event_log.wait_for_event("fork")} if has_fork else set()
    )

    host_process.kill()

    wait_for_exit(descendant_pids)
    sqlite_cluster.start_scheduler()
    assert sqlite_cluster.wait_for_completion(1).stop_reason == "orphaned"
    assert event_log.event_names[-2:] == ["kill job1 orphaned", "cleanup failed"]


@pytest.mark.slow
def test_engine_replaces_killed_subprocess(sqlite_cluster, script_launcher, event_log):
    host_process = script_launcher(
        sqlite_cluster,
        """
        import psutil

        with Engine(url, lease=2) as engine:
            id = engine.submit(JobOperator(event_log))
            event_log.wait_for_event("launch")
            psutil.Process().children()[0].kill()
            print(engine.wait(id).stop_reason, engine.wait(engine.submit(EchoOperator("ran"))).result)
        """,
    )

    assert wait_for_output(host_process).endswith("orphaned ran\n")
    assert "starting another" in host_process.output


def test_step_can_use_multiprocessing_with_every_start_method(sqlite_cluster, script_launcher):
    host_process = script_launcher(
        sqlite_cluster,
        """
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        def compute_square(number):
            return number * number

        class ParallelOperator(EchoOperator):
            def execute(self, context):
                mp_context = multiprocessing.get_context(self.value)
                with mp_context.Pool(1) as pool, ProcessPoolExecutor(1, mp_context) as executor:
                    return [*pool.map(compute_square, [2, 3]), executor.submit(compute_square, 4).result()]

        if __name__ == "__main__":
            with Engine(url) as engine:
                for method in ("fork", "spawn", "forkserver"):
                    task = engine.wait(engine.submit(ParallelOperator(method)))
                    print(task.error or task.result, engine.logs(task.id), end="|")
        """,
    )

    assert wait_for_output(host_process) == "[4, 9, 16] |" * 3


def test_cancel_kills_multiprocessing_workers_of_step(sqlite_cluster, script_launcher, event_log):
    host_process = script_launcher(
        sqlite_cluster,
        """
        from concurrent.futures import ProcessPoolExecutor

        def run_worker(_):
            event_log.record_event("worker")
            time.sleep(600)

        class ParallelOperator(BaseOperator):
            def execute(self, context):
                with ProcessPoolExecutor(2) as executor:
                    list(executor.map(run_worker, [1, 2]))

        if __name__ == "__main__":
            with Engine(url) as engine:
                engine.submit(ParallelOperator(kill_grace=1))
                time.sleep(600)
        """,
    )
    event_log.wait_for_event("worker", 2)

    sqlite_cluster.cancel(1)

    assert sqlite_cluster.wait_for_completion(1).state == "aborted"
    wait_for_exit(event_log.get_pids("worker"))
    assert host_process.is_running
