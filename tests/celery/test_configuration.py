"""Configuration errors produce messages that state the fix."""

import sys

import pytest
from celery import Celery

from deferral.celery import register
from deferral.celery.app_loader import load_celery_app
from deferral.model.errors import InvalidArgument, SetupError


@pytest.fixture
def app():
    with Celery(broker="memory://", set_as_current=False) as app:
        yield app


@pytest.fixture
def module_writer(tmp_path, monkeypatch):
    """A function that writes the module `shop` to the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def write_module(broker="memory://"):
        source = (
            f"import celery\njobs = celery.Celery('shop', broker={broker!r}, set_as_current=False)\n"
            "not_an_app = 1\n"
        )
        (tmp_path / "shop.py").write_text(source)

    yield write_module
    sys.modules.pop("shop", None)


def test_register_is_idempotent_and_affects_only_its_app(app):
    register(app)
    register(app, "sqlite:///other.db")
    assert [name for name in app.tasks if not name.startswith("celery.")] == ["deferral.step"]
    assert len(app.steps["worker"]) == 1
    assert "deferral.step" not in Celery(set_as_current=False).tasks


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [({"lease": 0}, "lease must be from"), ({"drain": -1}, "drain must be"), ({"url": 5}, "url must be")],
)
def test_register_rejects_invalid_setting(app, arguments, expected_message):
    with pytest.raises(InvalidArgument, match=expected_message):
        register(app, **arguments)


def test_register_rejects_non_celery_app():
    with pytest.raises(InvalidArgument, match="must be a Celery app"):
        register("shop:jobs")


def test_register_without_celery_suggests_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "celery", None)
    monkeypatch.delitem(sys.modules, "deferral.celery.bootstep", raising=False)
    with pytest.raises(SetupError, match='install the "celery" extra'):
        register(object())


@pytest.mark.parametrize("arguments", [(1, 1), ("1", 1), (1, 2**63), (None, None)])
def test_step_task_rejects_direct_call(app, arguments):
    register(app)
    with pytest.raises((InvalidArgument, SetupError), match=r"use Client\.submit"):
        app.tasks["deferral.step"](*arguments)


@pytest.mark.parametrize("app_reference", ["shop:jobs", " shop : jobs ", "shop", "shop.jobs", "shop.py:jobs"])
def test_app_is_loaded_by_celery_reference_or_file_path(module_writer, app_reference):
    module_writer()
    assert load_celery_app(app_reference).main == "shop"


@pytest.mark.parametrize(
    ("app_reference", "expected_message"),
    [
        ("shop:app", 'did you mean "shop:jobs"'),
        ("shop:not_an_app", "names no Celery app"),
        ("shpo:jobs", "no such module"),
        (":jobs", "must be MODULE:APP"),
    ],
)
def test_invalid_app_reference_is_rejected(module_writer, app_reference, expected_message):
    module_writer()
    with pytest.raises(SetupError, match=expected_message):
        load_celery_app(app_reference)


def test_unknown_broker_error_omits_password(module_writer):
    module_writer("reddis://ann:hunter2@127.0.0.1")
    with pytest.raises(SetupError, match="check broker_url") as exc_info:
        load_celery_app("shop:jobs")
    assert "hunter2" not in str(exc_info.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("register_options", "expected_message"),
    [({"url": "sqlite:///empty.db"}, "deferral db upgrade"), ({"apps": ["absent"]}, "no such module")],
)
def test_worker_with_invalid_configuration_does_not_start(cluster, register_options, expected_message):
    worker = cluster.add_runner(**register_options)
    assert worker.wait() != 0
    assert expected_message in worker.output
    assert "Traceback" not in worker.output
    assert not list(cluster.services.directory.glob("deferral-*"))
