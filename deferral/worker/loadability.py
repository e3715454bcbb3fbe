"""Rejects a saved reference to a class that a new process could not load."""

import sys
from collections.abc import Iterable

from deferral.authoring.registry import (
    get_builtin_module,
    get_default_stored_name,
    get_loaded_classes,
    is_loaded,
)
from deferral.model import codec, imports
from deferral.model.errors import TaskDeferralError


class LoadabilityChecker:
    """Create it after the apps are imported and before any step runs, to capture a new process's modules."""

    def __init__(self) -> None:
        self._startup_modules = frozenset(sys.modules)
        self._startup_classes = frozenset(get_loaded_classes())
        self._root_modules = frozenset(imports.root_modules)

    def check_value(self, encoded_value: str, description: str) -> None:
        for module_name in codec.find_module_names(encoded_value):
            self._check_module(module_name, description)

    def check_classes(self, stored_names: Iterable[str]) -> None:
        for name in stored_names:
            cls = get_loaded_classes().get(name)
            if cls is None or name in self._startup_classes or get_builtin_module(name):
                continue
            if name != get_default_stored_name(cls):
                raise TaskDeferralError(
                    f'a new process could not find {cls.__name__} by its stored_name "{name}"; '
                    f"import {cls.__module__} at the top of an app module"
                )
            self._check_module(cls.__module__, cls.__name__)

    def check_child_classes(self, stored_names: Iterable[str]) -> None:
        """A scheduler claims only the tasks whose classes it has loaded at startup."""
        for name in stored_names:
            if not is_loaded(name, self._startup_classes):
                raise TaskDeferralError(
                    f'no scheduler would run a child task of the class "{name}", which was imported by a '
                    "step; import its module at the top of an app module, and not lazily"
                )

    def _check_module(self, name: str, description: str) -> None:
        if name in self._startup_modules or imports.is_imported_by(name, self._root_modules):
            return
        raise TaskDeferralError(
            f"a new process could not load {description}: no import statement of the app leads to the "
            f"module {name}; add `import {name}` to an app module, at the top or inside a function"
        )
