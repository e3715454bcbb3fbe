"""Validation of stored names: user-defined labels, and module and class names."""

import ast
import functools
import sys
from pathlib import Path
from types import ModuleType

from deferral.model.errors import InvalidArgument

MAX_NAME_LENGTH = 200

# The open harnesses. While there is one, a class need not be importable by another process.
open_harnesses: set[object] = set()


def validate_name(value: object, description: str) -> str:
    if isinstance(value, str) and 0 < len(value) <= MAX_NAME_LENGTH and value.isprintable():
        return str.__str__(value)
    raise InvalidArgument(
        f"{description} must be 1 to {MAX_NAME_LENGTH} printable characters, not {value!r:.80}"
    )


def validate_optional_name(value: object, description: str) -> str | None:
    return None if value is None else validate_name(value, description)


def normalize_module_name(name: str) -> str:
    """Return the name under which another process imports a module. For a script, it is the file's stem."""
    if name not in ("__main__", "__mp_main__"):
        return name
    script = sys.modules[name]
    if script.__spec__ is not None and script.__spec__.name != name:
        return script.__spec__.name
    return Path(getattr(script, "__file__", None) or name).stem


def get_loaded_module(name: str) -> ModuleType | None:
    """The inverse of `normalize_module_name`. It never imports."""
    return sys.modules.get("__main__" if normalize_module_name("__main__") == name else name)


@functools.lru_cache(4096)
def get_import_error(cls: type) -> str | None:
    """Return the reason that another process could not import `cls`, with the fix, or None."""
    if "<locals>" in cls.__qualname__:
        return "it is defined inside a function; move it to the top level of a module"
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if cls.__module__ not in sys.stdlib_module_names and (file is None or file.startswith("<")):
        return "it is not defined in a file; move it to a module and import it"
    if file and cls.__module__ == "__main__" and cls.__qualname__ in _find_classes_under_main_guard(file):
        return 'it is defined under `if __name__ == "__main__"`; move it above that line'
    return None


def _find_classes_under_main_guard(file: str) -> set[str]:
    script = ast.parse(Path(file).read_bytes()) if Path(file).is_file() else ast.Module([], [])
    return {
        node.name
        for guard in script.body
        if isinstance(guard, ast.If) and ast.unparse(guard.test) == "__name__ == '__main__'"
        for statement in guard.body
        for node in ast.walk(statement)
        if isinstance(node, ast.ClassDef)
    }
