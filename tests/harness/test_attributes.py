"""Operator attributes persist across deferrals."""

import threading
import uuid

import pytest

from deferral import BaseOperator
from deferral.triggers import TimeDeltaTrigger
from tests.harness.operators import JobOperator, calls, run_task


class DoubleDeferralOperator(BaseOperator):
    """Calls `set_attributes`, defers twice, and returns the result of `read_attributes`."""

    def set_attributes(self):
        pass

    def execute(self, context):
        self.set_attributes()
        self.defer(trigger=TimeDeltaTrigger(1), method_name="defer_again")

    def defer_again(self, context, event):
        self.defer(trigger=TimeDeltaTrigger(1), method_name="collect_result")

    def collect_result(self, context, event):
        return self.read_attributes()


def test_set_mutated_and_deleted_attributes_persist_across_steps(harness):
    class MutatingOperator(DoubleDeferralOperator):
        def __init__(self, tables, limit, **kwargs):
            super().__init__(**kwargs)
            self.tables, self.limit, self.temporary_value = tables, limit, 1

        def set_attributes(self):
            self.tables.append("b")
            self.limit += 1
            self._job = ("j", 1)
            del self.temporary_value

        def read_attributes(self):
            return self.tables, self.limit, self._job, hasattr(self, "temporary_value")

    assert run_task(harness, MutatingOperator(["a"], 1), 2).result == (["a", "b"], 2, ("j", 1), False)


def test_value_generated_by_constructor_is_stable_within_try(harness):
    class RandomTagOperator(DoubleDeferralOperator):
        def __init__(self):
            super().__init__()
            self.tag = uuid.uuid4()

        def set_attributes(self):
            calls.append(self.tag)

        def read_attributes(self):
            return self.tag

    assert run_task(harness, RandomTagOperator(), 2).result == calls[0]


def test_operator_attribute_may_have_name_of_sensor_parameter(harness):
    class ModeAttributeOperator(DoubleDeferralOperator):
        def __init__(self):
            super().__init__()
            self.mode = ["read"]

        def set_attributes(self):
            self.mode.append("write")

        def read_attributes(self):
            return self.mode

    assert run_task(harness, ModeAttributeOperator(), 2).result == ["read", "write"]


def test_unstorable_large_and_secret_attributes_are_rebuilt_by_constructor(harness):
    class ConnectedOperator(DoubleDeferralOperator):
        def __init__(self, password, text):
            super().__init__()
            self.lock, self.password, self.text = threading.Lock(), password, text

        def read_attributes(self):
            return self.lock.locked(), self.password == "hunter2", len(self.text)

    assert run_task(harness, ConnectedOperator("hunter2", "x" * 100_000), 2).result == (False, True, 100_000)


@pytest.mark.parametrize(
    ("name", "value", "expected_message"),
    [
        ("client", object(), "not a storable type"),
        ("rows", "x" * 70_000, "64 KiB"),
        ("cache", 1, "transient"),
        ("api_token", "abcd", "keep"),
    ],
    ids=["unstorable", "large", "transient", "secret"],
)
def test_reading_unsaved_attribute_raises_with_reason(harness, name, value, expected_message):
    class UnsavedAttributeOperator(DoubleDeferralOperator):
        transient = ("cache",)
        client = None

        def set_attributes(self):
            setattr(self, name, value)

        def read_attributes(self):
            return getattr(self, name)

    task = run_task(harness, UnsavedAttributeOperator(), 2)
    assert (task.state, task.error.type) == ("failed", "AttributeNotSaved")
    assert name in task.error.message and expected_message in task.error.message


def test_unsaved_attribute_can_be_reassigned(harness):
    class ReconnectingOperator(DoubleDeferralOperator):
        def set_attributes(self):
            self.client = object()

        def read_attributes(self):
            self.client = "new"
            return self.client

    assert run_task(harness, ReconnectingOperator(), 2).result == "new"


def test_attribute_listed_in_keep_is_saved_despite_secret_name(harness):
    class PaginatingOperator(DoubleDeferralOperator):
        keep = ("page_token",)

        def set_attributes(self):
            self.page_token = "next"

        def read_attributes(self):
            return self.page_token

    assert run_task(harness, PaginatingOperator(), 2).result == "next"


def test_saved_attributes_are_absent_from_repr_history_and_logs(harness):
    task = run_task(harness, JobOperator())
    assert task.state == "deferred"
    assert "job-1" not in f"{task!r} {harness.history(task.id)} {harness.logs(task.id)}"
