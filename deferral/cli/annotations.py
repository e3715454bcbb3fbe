"""Evaluates annotations, including those with names that are imported only under `TYPE_CHECKING`."""

import annotationlib
import ast
import functools
import inspect
import sys
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any


class UnresolvedAnnotation(Exception):
    """An annotation cannot be evaluated. The message names the cause."""


def evaluate_annotation(annotation: Any, module_name: str, local_names: Mapping[str, Any]) -> Any:
    """Resolve the forward references in `annotation`, which is written in the module `module_name`."""
    annotated_object = types.SimpleNamespace(__annotations__={"value": annotation})
    namespace = dict(local_names)
    while True:
        try:
            return typing.get_type_hints(annotated_object, vars(sys.modules[module_name]), namespace)["value"]
        except Exception as error:  # an annotation is an arbitrary expression
            if not isinstance(error, NameError) or error.name is None or error.name in namespace:
                raise UnresolvedAnnotation(f"{type(error).__name__}: {error}") from None
            namespace[error.name] = _import_name(error.name, module_name)


def unwrap_alias(annotation: Any) -> Any:
    """Return the underlying type of a `NewType` or a `type` alias."""
    if isinstance(annotation, typing.NewType):
        return unwrap_alias(annotation.__supertype__)
    if isinstance(annotation, typing.TypeAliasType):
        return unwrap_alias(_evaluate_alias(annotation))
    return annotation


@functools.cache
def _evaluate_alias(alias: typing.TypeAliasType) -> Any:
    try:
        return alias.__value__
    except NameError:
        source = annotationlib.call_evaluate_function(alias.evaluate_value, annotationlib.Format.STRING)
        return evaluate_annotation(source, str(alias.__module__), {})


def _import_name(name: str, module_name: str) -> Any:
    """Run the `TYPE_CHECKING` imports that bind `name`, without modifying the module's globals."""
    module = sys.modules[module_name]
    namespace = {"__name__": module_name, "__package__": module.__package__}
    try:
        for statement in _find_imports(name, ast.parse(inspect.getsource(module))):
            exec(ast.unparse(statement), namespace)
    except Exception as error:  # an import runs arbitrary code
        raise UnresolvedAnnotation(
            f"the TYPE_CHECKING import of {name} in {module_name} failed: {type(error).__name__}: {error}"
        ) from None
    if name not in namespace:
        raise UnresolvedAnnotation(
            f"{module_name} neither defines {name} at run time nor imports it under TYPE_CHECKING"
        )
    return namespace[name]


def _find_imports(name: str, tree: ast.Module) -> Iterator[ast.stmt]:
    """Yield each import reduced to `name`, because the other names may exist only in type stubs."""
    for block in ast.walk(tree):
        if not isinstance(block, ast.If) or "TYPE_CHECKING" not in ast.unparse(block.test):
            continue
        for node in ast.walk(block):
            if isinstance(node, ast.Import | ast.ImportFrom):
                node.names = [
                    alias for alias in node.names if (alias.asname or alias.name.partition(".")[0]) == name
                ]
                if node.names:
                    yield node
