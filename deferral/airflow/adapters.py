"""Registers an adapter subclass for each loaded Airflow class, stored under the Airflow class's name.

A service claims only tasks whose class it has loaded. The base adapter is always loaded, so storing
its name would let a service claim steps, including stop steps, that it cannot run.
"""

import functools
import sys
from collections.abc import Iterator
from typing import Any

from deferral.authoring import registry
from deferral.model import names

_adapter_classes: dict[type, type[Any]] = {}


def get_adapter_class[S: registry.Serializable](adapter: type[S], provider_class: type) -> type[S]:
    if provider_class in _adapter_classes:
        return _adapter_classes[provider_class]
    namespace = {
        "__module__": provider_class.__module__,
        "__qualname__": provider_class.__qualname__,
        "_provider_class": provider_class,
    }
    return _adapter_classes.setdefault(provider_class, type(provider_class.__name__, (adapter,), namespace))


def register_adapter(adapter: type[registry.Serializable], base_class: type) -> None:
    """Let services run every subclass of `base_class` that their apps have imported."""
    registry.library_packages.add("airflow")
    registry.class_finders.append(functools.partial(_register_subclasses, adapter, base_class))
    registry.module_finders.append(functools.partial(_find_importing_modules, adapter))


def _register_subclasses(adapter: type[registry.Serializable], base_class: type) -> None:
    subclasses: list[type] = base_class.__subclasses__()
    for provider_class in subclasses:
        if names.get_import_error(provider_class) is None:
            get_adapter_class(adapter, provider_class)
        _register_subclasses(adapter, provider_class)


def _find_importing_modules(adapter: type) -> Iterator[str]:
    """Yield the modules that import `adapter`, which also define or import the functions passed to it."""
    for name, module in list(sys.modules.items()):
        namespace = getattr(module, "__dict__", {})
        if namespace.get(adapter.__name__) is adapter and not namespace.get("__file__", "<").startswith("<"):
            yield name
