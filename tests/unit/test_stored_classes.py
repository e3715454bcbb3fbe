"""Operators and triggers are rebuilt from a stored class name and constructor arguments."""

import subprocess
import sys

import pytest

from deferral import BaseOperator, BaseTrigger, UnloadableClass, UnstorableValue
from deferral.authoring.registry import find_class, rebuild_instance


class CopyOperator(BaseOperator):
    def __init__(self, source, targets=(), **kwargs):
        super().__init__(**kwargs)
        self.source, self.targets = source, targets


class CopyOrdersOperator(CopyOperator):
    def __init__(self, *targets, **kwargs):
        super().__init__("orders", targets, **kwargs)


class RenamedOperator(BaseOperator):
    stored_name = "billing.invoice"


class RenamedSubclassOperator(RenamedOperator):
    pass


class CustomSerializedTrigger(BaseTrigger):
    def __init__(self, job, client=None):
        self.job, self.client = job, client

    def serialize(self):
        return "some.old.path.CustomSerializedTrigger", {"job": self.job}


def round_trip(instance, base=BaseOperator):
    name, arguments = instance._serialize_constructor_call()
    return rebuild_instance(name, base, arguments)


def run_script(directory, source):
    (directory / "jobs.py").write_text(f"from deferral import BaseOperator\n{source}")
    return subprocess.run([sys.executable, "jobs.py"], cwd=directory, capture_output=True, text=True)


def test_positional_and_keyword_arguments_are_captured():
    operator = round_trip(CopyOperator("a", ["b"], retries=2))
    assert (operator.source, operator.targets, operator.retries) == ("a", ["b"], 2)


def test_outermost_constructor_arguments_are_captured():
    operator = round_trip(CopyOrdersOperator("a", "b"))
    assert (type(operator), operator.source, operator.targets) == (CopyOrdersOperator, "orders", ("a", "b"))


@pytest.mark.filterwarnings("ignore:the argument in CopyOperator.targets was changed in place")
def test_argument_mutation_after_construction_is_not_stored():
    targets = ["b"]
    operator = CopyOperator("a", targets)
    targets.append("c")
    assert round_trip(operator).targets == ["b"]


def test_unstorable_argument_raises_at_serialization():
    operator = CopyOperator(object())
    with pytest.raises(UnstorableValue, match=r"the arguments of CopyOperator\['source'\]"):
        round_trip(operator)


def test_serialize_override_determines_trigger_arguments():
    trigger = round_trip(CustomSerializedTrigger("j1", client=object()), BaseTrigger)
    assert (type(trigger), trigger.job, trigger.client) == (CustomSerializedTrigger, "j1", None)


def test_stored_name_defaults_to_import_path_and_is_not_inherited():
    assert find_class(f"{__name__}.CopyOperator", BaseOperator) is CopyOperator
    assert find_class("billing.invoice", BaseOperator) is RenamedOperator
    assert find_class(f"{__name__}.RenamedSubclassOperator", BaseOperator) is RenamedSubclassOperator


def test_duplicate_stored_name_is_rejected():
    with pytest.raises(UnloadableClass, match=r'both stored as "billing\.invoice"'):
        type("DuplicateOperator", (BaseOperator,), {"stored_name": "billing.invoice"})


@pytest.mark.parametrize("name", ["unloaded.Job", "deferral.future_module.Job", "billing.invoice"])
def test_unknown_trigger_name_is_rejected_without_import(name, tmp_path, monkeypatch):
    (tmp_path / "unloaded.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UnloadableClass, match=f'"{name}"'):
        find_class(name, BaseTrigger)


def test_script_class_is_stored_under_file_stem(tmp_path):
    result = run_script(tmp_path, "class Job(BaseOperator): pass\nprint(Job.stored_name)")
    assert result.stdout == "jobs.Job\n"


def test_class_under_main_guard_is_rejected(tmp_path):
    source = (
        'if __name__ == "__main__":\n    class Job(BaseOperator): pass\n'
        "    Job()._serialize_constructor_call()"
    )
    assert "move it above that line" in run_script(tmp_path, source).stderr


def test_authoring_api_does_not_import_service_dependencies(tmp_path):
    result = run_script(tmp_path, "import sys, deferral.triggers\nprint(*sys.modules)")
    module_names = set(result.stdout.split())
    assert "deferral.triggers" in module_names
    assert not module_names & {"sqlalchemy", "alembic", "celery", "airflow", "httpx", "typer"}
