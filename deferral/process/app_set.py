"""The apps of a service, which every slot and runner imports for itself.

If the fork server imported them, its children would share each connection that they open, and would lack
each thread that they start.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import NamedTuple

from deferral.authoring import registry, schedules
from deferral.authoring.async_operator import get_async_class_names
from deferral.authoring.listeners import get_listener_timeouts
from deferral.model import imports
from deferral.model.errors import SetupError, UnloadableClass
from deferral.process import apps, preloading


class AppSet(NamedTuple):
    apps: list[apps.App]
    class_names: list[str]  # stored names of classes that the apps import only on first use
    # Keyed by file path. A child that starts during a deploy must run the same code as its service.
    code_objects: dict[str, CodeType]

    def load_apps(self) -> None:
        """Import the apps in a child, or raise `SetupError`. The inspection already printed their output."""
        with _discard_output():
            _use_code_objects(self.code_objects)
            for app in self.apps:
                apps.load_app(app)
            for name in self.class_names:
                _load_class(name)


class Inspection(NamedTuple):
    app_set: AppSet  # excludes the apps and classes that failed to load
    stored_names: list[str]
    async_names: list[str]  # those of `stored_names` that are async operators
    schedules: dict[str, str]  # the definitions, by name
    listener_timeouts: dict[str, int]
    error: str | None
    preload_plan: preloading.PreloadPlan


def inspect_apps(
    app_set: AppSet, new_apps: Sequence[apps.App], new_class_names: Sequence[str], *, is_quiet: bool
) -> Inspection:
    """Import `app_set` and its additions. Call it in a process that is discarded afterwards."""
    errors, loaded_apps, class_names = [], [], []
    _use_code_objects(app_set.code_objects)
    for app in dict.fromkeys([*app_set.apps, *new_apps]):
        try:
            with _discard_output() if is_quiet or app in app_set.apps else contextlib.nullcontext():
                apps.load_app(app)
            loaded_apps.append(app)
        except SetupError as error:
            errors.append(str(error))
    for name in dict.fromkeys([*app_set.class_names, *new_class_names]):
        try:
            _load_class(name)
            class_names.append(name)
        except SetupError as error:
            errors.append(str(error))
    app_packages = {imports.get_package_name(name) for name, _ in loaded_apps}
    plan = preloading.create_plan(app_packages)
    app_files = {vars(sys.modules[name]).get("__file__") for name in plan.app_modules}
    code_objects = {file: code for file, code in app_set.code_objects.items() if file in app_files}
    loaded_app_set, first_error = AppSet(loaded_apps, class_names, code_objects), next(iter(errors), None)
    return Inspection(
        loaded_app_set,
        sorted(registry.get_loaded_classes()),
        get_async_class_names(),
        schedules.get_loaded_definitions(),
        get_listener_timeouts(),
        first_error,
        plan,
    )


def _load_class(name: str) -> None:
    try:
        registry.find_class(name, registry.Serializable)
    except UnloadableClass:
        raise SetupError(f'no app imports the class "{name}"; pass its module with --app') from None
    except Exception as error:
        raise SetupError(f'cannot import the class "{name}": {type(error).__name__}: {error}') from None


def _use_code_objects(code_objects: dict[str, CodeType]) -> None:
    """Use `code_objects` as a read-through cache for the code of imported modules."""
    read_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        code = code_objects.get(loader.path) or read_code(loader, name)
        if code is not None:
            code_objects[loader.path] = code
        return code

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


@contextlib.contextmanager
def _discard_output() -> Iterator[None]:
    saved_fds = {fd: os.dup(fd) for fd in (1, 2)}
    with open(os.devnull, "wb") as null_file:
        for fd in saved_fds:
            os.dup2(null_file.fileno(), fd)
    try:
        yield
    finally:
        flush_output()
        for fd, saved_fd in saved_fds.items():
            os.dup2(saved_fd, fd)
            os.close(saved_fd)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
