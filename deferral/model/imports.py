"""On-demand imports, restricted to modules that the app's source code imports.

A class from a `lazy import` or a function-level import is not loaded in a new process. Stored data contains
its module name, but must not cause arbitrary imports. The name therefore only selects among the modules that
are reachable through the app's import statements.
"""

import ast
import functools
import heapq
import importlib
import importlib.machinery
import importlib.util
import operator
import os
import site
import sys
import sysconfig
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

from deferral.model import names

# The apps, and the modules that define operators, triggers or handles.
root_modules: set[str] = set()


def load_module(name: str) -> ModuleType | None:
    """Return the module if it is loaded or the app imports it, or else None. Import errors propagate."""
    if (module := names.get_loaded_module(name)) is not None:
        return module
    return importlib.import_module(name) if is_imported_by(name, frozenset(root_modules)) else None


@functools.lru_cache(1024)
def is_imported_by(target: str, roots: frozenset[str]) -> bool:
    """Whether a chain of import statements leads from one of `roots` to the module `target`.

    The chain may pass through the app's own modules, a library module that they import, and the package of
    `target`. Other libraries are not searched, since parsing all of them would take minutes.
    """
    if _find_source(target) is None:
        return False
    package = get_package_name(target)
    pending_modules = sorted((_get_distance(name, target), name) for name in roots)
    visited_modules = set(roots)
    while pending_modules:
        _, importer = heapq.heappop(pending_modules)
        if (source := _find_source(importer)) is None or not source.is_file():
            continue
        is_app_module = importer in roots or not is_library_file(str(source))
        for name in _parse_imports(importer, source) - visited_modules:
            if name == target:
                return True
            if is_app_module or get_package_name(name) == package:
                visited_modules.add(name)
                heapq.heappush(pending_modules, (_get_distance(name, target), name))
    return False


def get_package_name(module_name: str) -> str:
    return module_name.partition(".")[0]


def is_library_file(path: str) -> bool:
    """Whether `path` is in the standard library or among the installed packages."""
    return path.startswith(_get_library_directories())


@functools.cache
def _get_library_directories() -> tuple[str, ...]:
    directories = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(directory, "") for directory in directories)


def _get_distance(name: str, target: str) -> int:
    """Return a sort key that is lower for a `name` that shares more dotted components with `target`."""
    return -sum(map(operator.eq, name.split("."), target.split("."), strict=False))


def _find_source(name: str) -> Path | None:
    """Return a module's source file or a namespace package's directory, without importing it."""
    if file := getattr(sys.modules.get(name), "__file__", None):
        return Path(file)
    parent, _, last_part = name.rpartition(".")
    if not parent:
        spec = _find_top_level_spec(name)
        locations = [spec.origin] if spec and spec.has_location else _get_search_path(name)
        return next((Path(location) for location in locations if location), None)
    for directory in _get_search_path(parent):
        base = Path(directory, last_part)
        for path in (base / "__init__.py", Path(f"{base}.py"), base):
            if os.path.exists(path):
                return path
    return None


def _get_search_path(package: str) -> Collection[str]:
    if package in sys.modules:
        return list(getattr(sys.modules[package], "__path__", ()))
    parent, _, last_part = package.rpartition(".")
    if not parent:
        spec = _find_top_level_spec(package)
        return list(spec.submodule_search_locations or ()) if spec else ()
    return [os.path.join(directory, last_part) for directory in _get_search_path(parent)]


def _find_top_level_spec(name: str) -> importlib.machinery.ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except ImportError, ValueError:
        return None


@functools.lru_cache(4096)
def _parse_imports(name: str, source: Path) -> frozenset[str]:
    """Return the module names that import statements in `source` may load, with their parent packages."""
    try:
        tree = ast.parse(source.read_bytes())
    except OSError, SyntaxError, ValueError:  # such as a compiled extension
        return frozenset()
    package_parts = name.split(".") if source.name == "__init__.py" else name.split(".")[:-1]
    imported_paths: list[list[str]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported_paths += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package_parts[: len(package_parts) + 1 - node.level] if node.level else []
            base = base + (node.module.split(".") if node.module else [])
            imported_paths += [[*base, alias.name] for alias in node.names]
    return frozenset(".".join(parts[:end]) for parts in imported_paths for end in range(1, len(parts) + 1))
