"""Detects attributes that changed between an object's construction and its submit or deferral.

Another process rebuilds the object from its constructor's arguments, and would otherwise lose the changes.
"""

import datetime as dt
import functools
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from deferral.authoring.instance_state import get_state, is_listed
from deferral.model import codec
from deferral.model.fields import get_record_kind

# The key of a `Baseline` in an instance's `__dict__`.
BASELINE_KEY = "_baseline"


class Baseline(NamedTuple):
    """The state of an instance when its constructor returned, and the names assigned since then."""

    assigned_names: set[str]
    # For each mutable attribute: its encoded value, and whether it is identical to a constructor argument.
    mutable_values: dict[str, tuple[str, bool]]


_MUTABLE_TYPES = (list, dict, set, bytearray)
_IMMUTABLE_TYPES = frozenset({str, int, float, bool, type(None), dt.timedelta})
_constructor_wrappers: set[Callable[..., None]] = set()


def track_construction(instance: object) -> None:
    """Call this in `__new__`. It wraps the outermost constructor, which then creates the `Baseline`.

    A metaclass could do that, but would conflict with that of a mixin. `__init_subclass__` is too early,
    since `@dataclass` adds its constructor afterwards.
    """
    constructor: Any = type(instance).__init__
    if not isinstance(constructor, FunctionType):  # such as that of `object`, which assigns nothing
        vars(instance)[BASELINE_KEY] = Baseline(set(), {})
        return
    vars(instance)[BASELINE_KEY] = None
    if constructor in _constructor_wrappers:
        return

    @functools.wraps(constructor)
    def init_and_create_baseline(self: Any, /, *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)
        if type(self).__init__ is init_and_create_baseline and BASELINE_KEY in getattr(self, "__dict__", ()):
            vars(self)[BASELINE_KEY] = _create_baseline(self, (*args, *kwargs.values()))

    _constructor_wrappers.add(init_and_create_baseline)
    # On the class that defines it: a constructor on a subclass would hide those of later bases.
    defining_class: Any = next(base for base in type(instance).__mro__ if "__init__" in vars(base))
    defining_class.__init__ = init_and_create_baseline


def _create_baseline(instance: object, arguments: tuple[Any, ...]) -> Baseline:
    mutable_values = {}
    for name, value in get_state(instance).items():
        cls: type = type(value)
        if cls in _IMMUTABLE_TYPES or not (isinstance(value, _MUTABLE_TYPES) or get_record_kind(cls)):
            continue
        if (text := codec.try_encode(value)) is not None:
            mutable_values[name] = text, any(value is argument for argument in arguments)
    return Baseline(set(), mutable_values)


def find_overrides(instance: object) -> dict[str, Any]:
    """Return the attributes that were assigned or mutated after the construction."""
    baseline: Baseline | None = vars(instance).get(BASELINE_KEY)
    if baseline is None or not any(baseline):
        return {}
    cls: type = type(instance)
    state = get_state(instance)
    names = set(baseline.assigned_names)
    for name, (text, is_argument) in baseline.mutable_values.items():
        if name in names or codec.try_encode(state.get(name)) == text:
            continue
        if is_argument:  # the caller may be reusing its list for the next object
            warnings.warn(
                f"the argument in {cls.__name__}.{name} was changed in place after the construction, and "
                "its original value is used; assign the attribute to use the new value",
                skip_file_prefixes=(__file__.removesuffix("authoring/overrides.py"),),
            )
        else:
            names.add(name)
    names = {name for name in names if not is_listed(cls, "transient", name)}
    # A property is not in the state, but the attributes that its setter assigned are.
    return {name: state[name] for name in sorted(names & state.keys())}
