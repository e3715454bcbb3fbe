"""Imports the modules that define a user's classes."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from deferral.model import imports
from deferral.model.errors import SetupError
from deferral.model.secrets import mask_text

# A module name and its file path, which is "" for a module that is imported by name.
App = tuple[str, str]

# The module names of the apps whose import is in progress.
importing_modules: list[str] = []


def parse_app(source: str) -> App:
    """Parse `source`: a module name, or a file path whose stem becomes the module name."""
    source = source.strip()
    if not source.endswith(".py") and "/" not in source:
        return source, ""
    path = Path(source).expanduser().absolute()
    if (path / "__init__.py").is_file():
        return path.name, str(path / "__init__.py")
    if not path.is_file():
        raise SetupError(f"cannot load the app {source}: there is no such file")
    return path.stem, str(path)


def load_app(app: App) -> ModuleType:
    name, file = app
    importing_modules.append(name)
    if not _is_own_module(name):
        imports.root_modules.add(name)
    try:
        return _import_app(name, file)
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise SetupError(f"cannot load the app {name}: there is no such module") from None
        frames = traceback.extract_tb(error.__traceback__)
        user_frames = [
            frame for frame in frames if frame.filename != __file__ and "importlib" not in frame.filename
        ]
        lines = [*traceback.format_list(user_frames), *traceback.format_exception_only(error)]
        message = f"cannot load the app {file or name}:\n{''.join(lines).rstrip()}"
        raise SetupError(mask_text(message)) from None
    finally:
        importing_modules.pop()


def _is_own_module(name: str) -> bool:
    return imports.get_package_name(name) in ("deferral", "triggerer")


def _import_app(name: str, file: str) -> ModuleType:
    importlib.invalidate_caches()
    if not file:
        if not _is_own_module(name):
            _add_to_search_path(os.getcwd())
        return importlib.import_module(name)
    if (loaded_module := sys.modules.get(name)) is not None:
        if _is_same_file(getattr(loaded_module, "__file__", None), file):
            return loaded_module
        raise SetupError(
            f"cannot load the app {file}: another module is already named {name}; rename the file"
        )
    if _is_same_file(_find_module_file(name), file):
        return importlib.import_module(name)
    # As `python FILE` does, so that the app can import its sibling modules.
    _add_to_search_path(str(Path(file).parents[file.endswith("/__init__.py")]))
    # An explicit loader, since a script may have no .py suffix. The 3.15 stubs reject its type.
    loader: Any = importlib.machinery.SourceFileLoader(name, file)
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _add_to_search_path(directory: str) -> None:
    if directory not in sys.path:
        sys.path.insert(0, directory)


def _find_module_file(name: str) -> str | None:
    try:
        spec = importlib.util.find_spec(name)
    except ImportError, ValueError:
        return None
    return None if spec is None else spec.origin


def _is_same_file(module_file: str | None, file: str) -> bool:
    return module_file is not None and os.path.realpath(module_file) == os.path.realpath(file)
