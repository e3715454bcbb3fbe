"""Access to an instance's attributes, in `__dict__` or `__slots__`, and the guards on unsaved ones."""

import contextlib
import functools
import inspect
from contextvars import ContextVar
from types import MemberDescriptorType
from typing import Any

from deferral.model.errors import AttributeNotSaved

# The key in an instance's `__dict__` that maps each unsaved attribute to the reason.
UNSAVED_KEY = "_unsaved_attributes"
MISSING: Any = object()

# Collects a running hook's reads of unsaved attributes, since `getattr` with a default suppresses the error.
unsaved_reads: ContextVar[list[AttributeNotSaved] | None] = ContextVar("unsaved_reads", default=None)


def get_state(instance: object) -> dict[str, Any]:
    state = vars(instance).copy()
    cls: type = type(instance)
    for name, slot in _get_slots(cls).items():
        with contextlib.suppress(AttributeError):
            state[name] = slot.__get__(instance)
    return state


def set_attribute(instance: object, name: str, value: Any) -> None:
    """Bypasses `__setattr__` and properties, which already ran when the value was first assigned."""
    cls: type = type(instance)
    if (slot := _get_slots(cls).get(name)) is not None:
        slot.__set__(instance, value)
    else:
        vars(instance)[name] = value


def delete_attribute(instance: object, name: str) -> None:
    cls: type = type(instance)
    vars(instance).pop(name, None)
    if (slot := _get_slots(cls).get(name)) is not None:
        with contextlib.suppress(AttributeError):
            slot.__delete__(instance)


@functools.lru_cache(4096)
def _get_slots(cls: type) -> dict[str, MemberDescriptorType]:
    members = (
        (name, member.default if isinstance(member, _UnsavedSlot) else member)
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
    )
    return {name: member for name, member in members if isinstance(member, MemberDescriptorType)}


@functools.lru_cache(4096)
def is_listed(cls: type, setting: str, name: str) -> bool:
    """Whether the class or any of its bases lists `name` in the attribute `setting`."""
    name_lists = (vars(base).get(setting, ()) for base in cls.__mro__)
    return any(name == names if isinstance(names, str) else name in names for names in name_lists)


def guard_unsaved_attributes(instance: object, reasons: dict[str, str]) -> None:
    """Delete these attributes, and make reading one raise where a class-level default would be returned."""
    cls = type(instance)
    vars(instance)[UNSAVED_KEY] = reasons
    for name in reasons:
        delete_attribute(instance, name)
        default = inspect.getattr_static(cls, name, MISSING)
        if isinstance(default, MemberDescriptorType):
            setattr(cls, name, _UnsavedSlot(name, default))
        # Any other descriptor, such as a cached_property or an earlier guard, handles the read itself.
        elif not hasattr(type(default), "__get__"):
            setattr(cls, name, _UnsavedAttribute(name, default))


class _UnsavedAttribute:
    def __init__(self, name: str, default: Any) -> None:
        self._name, self.default = name, default

    def __get__(self, instance: object, owner: type) -> Any:
        self._raise_if_unsaved(instance, owner)
        if self.default is MISSING:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        return self.default

    def _raise_if_unsaved(self, instance: object, owner: type) -> None:
        reason = None if instance is None else vars(instance).get(UNSAVED_KEY, {}).get(self._name)
        if reason is None:
            return
        error = AttributeNotSaved(
            f"{owner.__name__}.{self._name} was set in an earlier step and not saved: {reason}"
        )
        if (reads := unsaved_reads.get()) is not None:
            reads.append(error)
        raise error


class _UnsavedSlot(_UnsavedAttribute):
    """`default` is the descriptor of the slot."""

    def __get__(self, instance: object, owner: type) -> Any:
        try:
            return self.default.__get__(instance, owner)
        except AttributeError:
            self._raise_if_unsaved(instance, owner)
            raise

    def __set__(self, instance: object, value: Any) -> None:
        self.default.__set__(instance, value)

    def __delete__(self, instance: object) -> None:
        self.default.__delete__(instance)
