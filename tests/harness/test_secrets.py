"""Secrets from every source are masked in a task's log, error and notes."""

import os

import pytest

from deferral import BaseOperator, BaseTrigger
from tests.harness.operators import run_task


def log_and_raise_secret(secret):
    print("using", repr(secret))
    raise ValueError(f"{secret} was rejected")


def assert_masked(harness, task):
    assert "*** was rejected" in task.error.message
    assert "using '***'" in harness.logs(task.id)
    assert "hunter2" not in f"{task.error!r} {harness.logs(task.id)}"


def test_environment_secret_is_masked_in_step(harness, monkeypatch):
    class EnvironmentSecretOperator(BaseOperator):
        def execute(self, context):
            log_and_raise_secret(os.environ["DB_PASSWORD"])

    monkeypatch.setenv("DB_PASSWORD", "hunter2\\")
    assert_masked(harness, run_task(harness, EnvironmentSecretOperator()))


def test_environment_secret_is_masked_in_trigger(harness, monkeypatch):
    class EnvironmentSecretTrigger(BaseTrigger):
        async def run(self):
            yield log_and_raise_secret(os.environ["DB_PASSWORD"])

    class DeferringOperator(BaseOperator):
        def execute(self, context):
            self.defer(trigger=EnvironmentSecretTrigger(), method_name="handle_event")

        def handle_event(self, context, event):
            return event

    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    assert_masked(harness, run_task(harness, DeferringOperator()))


@pytest.mark.parametrize(("label", "is_scalar_result"), [("log_in", False), ("fetch_token", True)])
def test_upstream_secret_is_masked(harness, label, is_scalar_result):
    class LoginOperator(BaseOperator):
        def execute(self, context):
            return "hunter2" if is_scalar_result else {"access_token": "hunter2"}

    class UpstreamSecretOperator(BaseOperator):
        def execute(self, context):
            result = context["upstream"][label]
            log_and_raise_secret(result if is_scalar_result else result["access_token"])

    upstream_id = harness.submit(LoginOperator(task_id=label))
    assert_masked(harness, run_task(harness, UpstreamSecretOperator(), upstream=[upstream_id]))


def test_secrets_of_every_batch_are_masked(harness):
    class TokenListOperator(BaseOperator):
        def __init__(self, devices):
            super().__init__()
            self.devices = devices

        def execute(self, context):
            print(*(device["token"] for device in self.devices), sep="\n")

    task = run_task(harness, TokenListOperator([{"token": f"device-{index}"} for index in range(2500)]))
    assert harness.logs(task.id) == "***\n" * 2500


def test_secret_names_and_argument_values_are_masked_in_notes(harness):
    class NoteOperator(BaseOperator):
        def __init__(self, password):
            super().__init__()
            self.password = password

        def execute(self, context):
            context.note(page_token="a", login=f"ann/{self.password}", token_count=3)

    task = run_task(harness, NoteOperator("hunter2"))
    assert task.notes == {"page_token": "***", "login": "ann/***", "token_count": 3}
