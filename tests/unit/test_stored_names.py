"""The registry of built-in stored names is complete, and an unregistered name causes no import."""

import ast
import dataclasses
import enum
import json
import subprocess
import sys
from pathlib import Path

import pytest

import deferral
from deferral.authoring.registry import get_builtin_module, is_loaded
from deferral.model.codec import decode, find_module_names
from deferral.model.stored_names import BUILTIN_CLASSES, BUILTIN_CODEC_TYPES
from deferral.triggers import TimeDeltaTrigger

PACKAGE_DIRECTORY = Path(deferral.__file__).parent


class MovedState(enum.Enum):
    SUCCESS = "success"


@pytest.fixture(scope="module")
def base_names():
    """The base class names of each top-level class, by location. Parsing needs no optional dependency."""
    base_names = {}
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        parts = path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts
        module_name = ".".join(parts).removesuffix(".__init__")
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                bases = {ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in node.bases}
                base_names[f"{module_name}:{node.name}"] = bases
    return base_names


def find_subclasses(base_names, class_name):
    locations = {location for location, bases in base_names.items() if class_name in bases}
    return locations.union(
        *(find_subclasses(base_names, location.partition(":")[2]) for location in locations)
    )


def run_program(directory, source):
    (directory / "app.py").write_text(source)
    return subprocess.check_output([sys.executable, directory / "app.py"], text=True).split()


def test_registry_lists_every_public_serializable_class(base_names):
    locations = {location for location in find_subclasses(base_names, "Serializable") if ":_" not in location}
    locations.remove("deferral.authoring.registry:ConfigurableSerializable")
    assert sorted(BUILTIN_CLASSES.values()) == sorted(locations)


def test_registry_lists_every_storable_codec_type(base_names):
    exported_classes = [cls for name in deferral.__all__ if isinstance(cls := getattr(deferral, name), type)]
    locations = {
        f"{cls.__module__}:{cls.__qualname__}"
        for cls in exported_classes
        if dataclasses.is_dataclass(cls) or issubclass(cls, enum.Enum | tuple)
    }
    locations |= find_subclasses(base_names, "PayloadWrapper")
    locations |= {location for location in base_names if location.startswith("deferral.airflow.values:")}
    assert locations <= set(BUILTIN_CODEC_TYPES.values()) <= base_names.keys()


def test_builtin_class_is_loaded_in_every_process():
    name = "deferral.triggers.TimeDeltaTrigger"
    assert is_loaded(name, ())
    assert get_builtin_module(name) == TimeDeltaTrigger.__module__


@pytest.mark.parametrize(
    "name",
    ["deferral.future.Job", "deferral.sql.operator.Job", "deferral.Job", "deferral.model.states:State"],
)
def test_unknown_builtin_name_is_not_loaded(name):
    assert not is_loaded(name, ())
    assert get_builtin_module(name) is None
    assert is_loaded(name, {name})


def test_unknown_builtin_name_causes_no_import_even_if_app_imports_its_module(tmp_path):
    encoded = json.dumps({"$": "enum", "c": "deferral.triggers.http:Unknown", "v": 1})
    source = f"""
import sys
from deferral import BaseTrigger, UnloadableClass
from deferral.authoring.registry import find_class
from deferral.model.codec import decode

class AppTrigger(BaseTrigger):
    def run(self):
        import deferral.triggers.http

try:
    find_class("deferral.triggers.http.Unknown", BaseTrigger)
except UnloadableClass as error:
    print("no built-in class" in str(error))
print(type(decode({encoded!r}, lenient=True)).__name__, "deferral.triggers.http" in sys.modules)
print(find_class("deferral.triggers.HttpTrigger", BaseTrigger).__name__)
"""
    assert run_program(tmp_path, source) == ["True", "Unreadable", "False", "HttpTrigger"]


def test_codec_type_is_decoded_from_its_registered_location(monkeypatch):
    encoded = '{"$":"enum","c":"deferral.model.states:State","v":"success"}'
    location = f"{__name__}:MovedState"
    monkeypatch.setitem(BUILTIN_CODEC_TYPES, "deferral.model.states:State", location)
    assert decode(encoded) is MovedState.SUCCESS
    assert find_module_names(encoded) == {__name__}
