"""A job handle is saved, or its loss is reported."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import attrs
import pydantic
import pytest

from deferral import BaseOperator
from deferral.authoring.credentials import is_credential_name
from deferral.triggers import SignalTrigger
from tests.harness.operators import advance_and_get_task, calls, run_task


class TupleHandle(NamedTuple):
    name: str


class ModelHandle(pydantic.BaseModel):
    name: str


@attrs.frozen
class AttrsHandle:
    name: str


@dataclass
class DataclassHandle:
    name: str


class SlotMixin:
    __slots__ = ("slot_handle",)


class LaunchOperator(SlotMixin, BaseOperator):
    """The test sets `attributes`, which `execute` assigns and `on_kill` reads."""

    job = None
    attributes: dict

    def execute(self, context):
        for name, value in self.attributes.items():
            setattr(self, name, value)
        self.checkpoint()
        self.defer(trigger=SignalTrigger("done"), method_name="collect_result")

    def collect_result(self, context, event):
        return event

    def on_kill(self):
        calls.append({name: getattr(self, name, None) for name in self.attributes})


@pytest.fixture
def job_launcher(harness, monkeypatch):
    def launch_job(**attributes):
        monkeypatch.setattr(LaunchOperator, "attributes", attributes, raising=False)
        return run_task(harness, LaunchOperator()).id

    return launch_job


def cancel_and_get_task(harness, id):
    harness.cancel(id)
    return advance_and_get_task(harness, id)


def test_handles_of_every_type_are_passed_to_on_kill(harness, job_launcher):
    handles = {
        "job": TupleHandle("a"),
        "model": ModelHandle(name="b"),
        "record": AttrsHandle("c"),
        "slot_handle": "d",
        **dict.fromkeys(("job_token", "page_token", "token_count", "acme_token", "secret_name"), "e"),
    }

    task = cancel_and_get_task(harness, job_launcher(**handles))

    assert (calls, task.cleanup_incomplete) == ([handles], False)
    assert "not saved" not in harness.logs(task.id)


@pytest.mark.parametrize("name", ["job", "handle", "slot_handle", "api_token"])
def test_unsaved_handle_is_logged_and_makes_cleanup_incomplete(harness, job_launcher, name):
    id = job_launcher(**{name: "secret" if name == "api_token" else object()})
    assert harness.logs(id).count(f"WARNING the attribute {name} is not saved") == 1

    task = cancel_and_get_task(harness, id)

    assert (task.state, task.cleanup_incomplete) == ("aborted", True)
    assert f"LaunchOperator.{name} was set in an earlier step and not saved" in task.cleanup_error


def test_unreadable_attribute_remains_stored_and_others_are_restored(harness, job_launcher, monkeypatch):
    handle = DataclassHandle("a")
    id = job_launcher(job=handle, region="west")

    with monkeypatch.context() as patch:
        patch.delitem(globals(), "DataclassHandle")
        assert cancel_and_get_task(harness, id).cleanup_incomplete
    harness.retry_cleanup(id)

    assert not harness.wait(id).cleanup_incomplete
    assert calls == [{"job": None, "region": "west"}, {"job": handle, "region": "west"}]


def test_transient_and_cached_attributes_are_omitted_without_warning(harness):
    class CachedClientOperator(BaseOperator):
        transient = ("buffer",)

        @functools.cached_property
        def client(self):
            return object()

        def execute(self, context):
            self.buffer = [self.client]
            self.defer(trigger=SignalTrigger("done"), method_name="handle_event")

        def handle_event(self, context, event):
            return event

        def on_kill(self):
            calls.append(type(self.client))

    task = cancel_and_get_task(harness, run_task(harness, CachedClientOperator()).id)

    assert (calls, task.cleanup_incomplete) == ([object], False)
    assert "WARNING" not in harness.logs(task.id)


def test_unknown_token_from_constructor_is_not_stored(harness):
    tokens = iter(["at submit", "first step", "second step"])

    class TokenOperator(BaseOperator):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.acme_token = next(tokens)

        def execute(self, context):
            self.defer(trigger=SignalTrigger("done"), method_name="collect_result", timeout=0)

        def collect_result(self, context, event):
            return event

        def on_defer_timeout(self, context):
            return self.acme_token

    assert run_task(harness, TokenOperator()).result == "second step"


def test_is_credential_name_matches_only_credentials():
    credential_names = (
        "password dbPassword db_pass api_token _token accessToken client_secret aws_secret_access_key"
    )
    non_credential_names = (
        "job_token page_token token_count max_tokens password_file secret_name tokenizer key bypass"
    )
    assert [name for name in credential_names.split() if not is_credential_name(name)] == []
    assert [name for name in non_credential_names.split() if is_credential_name(name)] == []
