"""Importing the apps' libraries once in the fork server, so that a new child has only the apps to import."""

import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from deferral.authoring import registry
from deferral.model import imports


class PreloadPlan(NamedTuple):
    library_modules: list[str]  # in the order in which their imports finished
    app_modules: list[str]
    # The values after the apps' import. A library may read a variable at import, such as OMP_NUM_THREADS.
    environment: dict[str, str]
    search_path: list[str]


def create_plan(app_packages: Collection[str]) -> PreloadPlan:
    """Classify the loaded modules. An installed package counts as a library unless it contains an app."""
    plan = PreloadPlan([], [], dict(os.environ), list(map(str, sys.path)))
    for name, module in list(sys.modules.items()):
        # Not getattr, which would execute a module that is loaded lazily.
        with contextlib.suppress(AttributeError):
            namespace = object.__getattribute__(module, "__dict__")
            file, package = namespace.get("__file__"), imports.get_package_name(name)
            if not isinstance(file, str) or getattr(namespace.get("__spec__"), "name", None) != name:
                continue
            is_library = package in registry.library_packages or (
                imports.is_library_file(file) and package not in app_packages
            )
            (plan.library_modules if is_library else plan.app_modules).append(name)
    return plan


def preload_libraries(plan: PreloadPlan, excluded_packages: Collection[str]) -> str | None:
    """Return None, or a package whose import made this process unsafe to fork, so that it must be replaced.

    Such an import fails, imports an app module, or leaves a file descriptor or a thread.
    """
    fd_count = psutil.Process().num_fds()
    with _use_app_settings(plan):
        for name in plan.library_modules:
            package = imports.get_package_name(name)
            if name in sys.modules or package in excluded_packages:
                continue
            try:
                importlib.import_module(name)
            except Exception, SystemExit:
                return package
            if (
                any(app_module in sys.modules for app_module in plan.app_modules)
                or psutil.Process().num_fds() > fd_count
                or _has_fork_unsafe_thread()
            ):
                return package
    return None


@contextlib.contextmanager
def _use_app_settings(plan: PreloadPlan) -> Iterator[None]:
    """Apply the settings temporarily, since each child applies them again and may append to $PATH."""
    original_path, original_environment = list(sys.path), dict(os.environ)
    changed_variables = dict(plan.environment.items() - original_environment.items())
    sys.path[:] = plan.search_path
    os.environ.update(changed_variables)
    yield
    sys.path[:] = original_path + [entry for entry in sys.path if entry not in plan.search_path]
    for name in changed_variables:
        if name in original_environment:
            os.environ[name] = original_environment[name]
        else:
            os.environ.pop(name, None)


def _has_fork_unsafe_thread() -> bool:
    if threading.active_count() > 1:
        return True
    if not _has_native_thread():
        return False
    # A library that supports fork, such as OpenBLAS, stops its threads in a handler for it.
    if (pid := os.fork()) == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    return _has_native_thread()


def _has_native_thread() -> bool:
    """The background thread of jemalloc, which pyarrow starts, is optional and does not count."""
    if psutil.Process().num_threads() == 1:
        return False
    thread_names = []
    for path in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            thread_names.append(path.read_text())
    return sum(not name.startswith("jemalloc") for name in thread_names) != 1
