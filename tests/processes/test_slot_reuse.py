"""Steps that share a slot, sequentially or in a batch, and interrupts in busy loops and async steps."""

import asyncio
import io
import os
import sys
import tempfile
import time
from pathlib import Path

import pytest

from deferral import BaseOperator, Engine
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow


class MarkerFileOperator(BaseOperator):
    def __init__(self, *, output_directory, **kwargs):
        super().__init__(**kwargs)
        self.output_directory = output_directory

    def create_marker(self, name):
        Path(self.output_directory, name).touch()


class DictMutatingOperator(MarkerFileOperator):
    def execute(self, context):
        self.visited_urls = {f"https://example.test/{index}": [index] for index in range(80_000)}
        self.create_marker("started")
        while True:
            self.visited_urls[str(len(self.visited_urls))] = None
            time.sleep(0.001)

    def on_kill(self):
        self.create_marker("ended")


class CheckpointLoopOperator(MarkerFileOperator):
    def execute(self, context):
        try:
            self.create_marker("started")
            while True:
                self.checkpoint()
        finally:
            self.create_marker("ended")


class AsyncFinallyOperator(MarkerFileOperator):
    async def execute(self, context):
        try:
            self.create_marker("started")
            time.sleep(600)
        finally:
            await asyncio.sleep(0.01)
            self.create_marker("ended")


class StdoutClosingOperator(BaseOperator):
    def execute(self, context):
        io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8").write("hello\n")


class DirectoryChangingOperator(BaseOperator):
    def execute(self, context):
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)


class SecretPrintingOperator(BaseOperator):
    """Returns immediately, unless `barrier_path` names a file to wait for."""

    def __init__(self, *, message="hello", password="unused", barrier_path=None, **kwargs):
        super().__init__(**kwargs)
        self.message, self.password, self.barrier_path = message, password, barrier_path

    def execute(self, context):
        print(self.message, self.password, end="")
        while self.barrier_path is not None and not self.barrier_path.exists():
            time.sleep(0.01)
        return os.getcwd()


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with Engine(f"sqlite:///{tmp_path_factory.mktemp('reuse')}/engine.db", drain=0) as engine:
        yield engine


@pytest.mark.parametrize(
    "operator_class", [DictMutatingOperator, CheckpointLoopOperator, AsyncFinallyOperator]
)
def test_busy_loop_is_stopped_in_its_own_process(engine, tmp_path, operator_class):
    id = engine.submit(operator_class(output_directory=tmp_path, kill_grace=None))
    wait_until((tmp_path / "started").exists)
    engine.cancel(id)
    assert engine.wait(id, WAIT_TIMEOUT_SECONDS).state == "aborted"
    assert (tmp_path / "ended").exists()


@pytest.mark.parametrize("operator_class", [StdoutClosingOperator, DirectoryChangingOperator])
def test_process_changes_do_not_leak_to_next_step(engine, operator_class):
    initial_directory = engine.wait(engine.submit(SecretPrintingOperator()), WAIT_TIMEOUT_SECONDS).result
    engine.wait(engine.submit(operator_class()), WAIT_TIMEOUT_SECONDS)
    task = engine.wait(engine.submit(SecretPrintingOperator()), WAIT_TIMEOUT_SECONDS)
    assert (task.result, engine.logs(task.id)) == (initial_directory, "hello ***\n")


def test_fast_steps_have_separate_logs_and_secrets(engine):
    ids = engine.submit_many(
        [SecretPrintingOperator(message=f"word{index}", password=f"secret-{index}") for index in range(400)]
    )
    for index, id in enumerate(ids):
        engine.wait(id, WAIT_TIMEOUT_SECONDS)
        assert engine.logs(id) == f"word{index} ***\n"


def test_slow_step_does_not_block_remaining_steps_of_batch(engine, tmp_path):
    barrier_path = tmp_path / "barrier"
    ids = engine.submit_many(
        [
            SecretPrintingOperator(barrier_path=barrier_path if index % 50 == 49 else None)
            for index in range(400)
        ]
    )
    slow_ids = ids[49::50]
    for id in set(ids) - set(slow_ids):
        assert engine.wait(id, WAIT_TIMEOUT_SECONDS).state == "success"
    engine.cancel(slow_ids[0])
    assert engine.wait(slow_ids[0], WAIT_TIMEOUT_SECONDS).state == "aborted"
    barrier_path.touch()
    assert {engine.wait(id, WAIT_TIMEOUT_SECONDS).state for id in slow_ids[1:]} == {"success"}
