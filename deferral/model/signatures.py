"""Signature inspection for user-defined functions."""

import annotationlib
import inspect
from collections.abc import Callable
from typing import Any


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """An annotation whose name is undefined at run time, as under `TYPE_CHECKING`, becomes a `ForwardRef`."""
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
