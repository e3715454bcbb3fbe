"""Imports user classes into the process of the command."""

import contextlib
import sys
from types import ModuleType

from deferral.authoring.decorator import TaskFunction
from deferral.authoring.operator import BaseOperator
from deferral.model.errors import InvalidArgument, format_suggestion
from deferral.process import apps


def redirect_stdout_to_stderr() -> contextlib.AbstractContextManager[object]:
    """Send the output of user code to stderr, so that stdout stays machine-readable."""
    return contextlib.redirect_stdout(sys.stderr)


def load_module(reference: str) -> ModuleType:
    return apps.load_app(apps.parse_app(reference))


def load_operator_class(reference: str) -> type[BaseOperator]:
    """Load `reference`: MODULE:CLASS, FILE:CLASS, or MODULE.CLASS as printed by `tasks show`."""
    module_name, _, class_name = reference.strip().rpartition(":" if ":" in reference else ".")
    if not module_name or not class_name or class_name == "py":
        raise InvalidArgument(f"the operator must be MODULE:CLASS or FILE.py:CLASS, not {reference!r:.80}")
    module = load_module(module_name)
    attribute: object = module
    for part in class_name.split("."):
        attribute = getattr(attribute, part, None)
    if isinstance(attribute, TaskFunction):
        return attribute.operator_class
    if isinstance(attribute, type) and issubclass(attribute, BaseOperator):
        return attribute
    if attribute is not None:
        raise InvalidArgument(f"{reference} is not a subclass of BaseOperator, or a @task function")
    suggestion = format_suggestion(class_name, dir(module))
    raise InvalidArgument(f"{module_name} has no class named {class_name}{suggestion}")
