"""Saves and restores an operator's attributes between the steps of a try."""

from typing import Any, NamedTuple

from deferral.authoring.credentials import is_ambiguous_token_name, is_credential_name
from deferral.authoring.instance_state import (
    MISSING,
    UNSAVED_KEY,
    delete_attribute,
    get_state,
    guard_unsaved_attributes,
    is_listed,
    set_attribute,
)
from deferral.authoring.operator import TASK_LIMIT_NAMES, BaseOperator
from deferral.authoring.sensor import BaseSensorOperator
from deferral.model import codec
from deferral.model.errors import TaskError, UnstorableValue
from deferral.model.signatures import get_signature

MAX_ATTRIBUTE_SIZE = 64 * codec.KIB

# The key in an operator's `__dict__` of a function that receives the name of each assigned attribute.
ASSIGNMENT_HOOK_KEY = "_on_assignment"

_IMMUTABLE_TYPES = frozenset({str, int, float, bool, bytes, type(None)})
_ENGINE_ATTRIBUTES = frozenset(
    {"_arguments", "_step", "_task_limits", UNSAVED_KEY, "stop_reason", "on_kill", ASSIGNMENT_HOOK_KEY}
)
# The base classes' settings come from the constructor, so they are saved only once a step changes them.
_OPERATOR_SETTINGS = frozenset(get_signature(BaseOperator.__init__).parameters) - {*TASK_LIMIT_NAMES}
_SENSOR_SETTINGS = _OPERATOR_SETTINGS | frozenset(get_signature(BaseSensorOperator.__init__).parameters)


class AttributeSnapshot(NamedTuple):
    values: dict[str, str]  # encoded values by attribute name
    unsaved: dict[str, str]  # the reason for each changed attribute that could not be saved
    deleted_names: list[str]
    owned_work: list[tuple[str, str]]  # the try's `OutsideWork`: class name and encoded arguments

    def dumps(self) -> str | None:
        return codec.to_compact_json(self) if any(self) else None

    @classmethod
    def loads(cls, text: str) -> AttributeSnapshot:
        return cls(*codec.parse_json(text))


_EMPTY_SNAPSHOT = AttributeSnapshot({}, {}, [], [])


class AttributeTracker:
    """Detects changes to the attributes of `operator`. Create it as soon as the constructor returns."""

    def __init__(self, operator: BaseOperator, arguments: dict[str, Any]) -> None:
        self._operator = operator
        self._arguments = arguments
        is_sensor = isinstance(operator, BaseSensorOperator)
        self._setting_names = _SENSOR_SETTINGS if is_sensor else _OPERATOR_SETTINGS
        self._initial_values = get_state(operator)
        # An in-place mutation is detected by comparing encodings.
        self._initial_encodings = {
            name: codec.try_encode(value)
            for name, value in self._initial_values.items()
            if type(value) not in _IMMUTABLE_TYPES
            and name not in self._setting_names
            and name not in _ENGINE_ATTRIBUTES
        }
        self._restored_snapshot = _EMPTY_SNAPSHOT
        self._unreadable_values: dict[str, str] = {}  # encoded values that this process cannot decode

    def restore_snapshot(self, snapshot: AttributeSnapshot) -> dict[str, str]:
        """Return the error for each value that cannot be decoded. Those attributes are treated as unsaved."""
        self._restored_snapshot = snapshot
        errors = {}
        for name, text in snapshot.values.items():
            try:
                set_attribute(self._operator, name, codec.decode(text))
            except Exception as error:  # decoding may import a module or call a user's decoder
                message = TaskError.from_exception(error, include_traceback=False).message
                errors[name] = f"its saved value cannot be read: {message}"
                self._unreadable_values[name] = text
        for name in snapshot.deleted_names:
            delete_attribute(self._operator, name)
        if snapshot.unsaved or errors:
            guard_unsaved_attributes(self._operator, snapshot.unsaved | errors)
        return errors

    def create_snapshot(self, owned_work: list[tuple[str, str]]) -> AttributeSnapshot:
        state, restored_snapshot = self._read_state(), self._restored_snapshot
        values, unsaved = {}, {}
        if self._unreadable_values or restored_snapshot.unsaved:
            # Another process may be able to decode these.
            values = {name: text for name, text in self._unreadable_values.items() if name not in state}
            unsaved = {
                name: reason for name, reason in restored_snapshot.unsaved.items() if name not in state
            }
        initial_values, setting_names = self._initial_values, self._setting_names
        for name, value in state.items():
            is_initial_value = value is initial_values.get(name, MISSING)
            if (is_initial_value and name in setting_names) or name in _ENGINE_ATTRIBUTES:
                continue
            is_argument = value is self._arguments.get(name, MISSING) and name not in restored_snapshot.values
            is_constant = is_initial_value and type(value) in _IMMUTABLE_TYPES
            if is_argument and (is_constant or not self._has_changed(name, value)):
                continue
            reason = self._get_exclusion_reason(name, value)
            if reason is None:
                try:
                    values[name] = codec.encode(value, "it", MAX_ATTRIBUTE_SIZE)
                    continue
                except (UnstorableValue, RuntimeError) as error:  # RuntimeError: mutated by another thread
                    reason = str(error)
            if name in restored_snapshot.unsaved or self._has_changed(name, value):
                unsaved[name] = reason
        deleted_names = []
        if not initial_values.keys() <= state.keys():
            deleted_names = sorted(initial_values.keys() - state.keys() - unsaved.keys() - values.keys())
        return AttributeSnapshot(values, unsaved, deleted_names, owned_work)

    def is_as_constructed(self, name: str, text: str) -> bool:
        """Whether the constructor set the attribute `name` to the value that `text` encodes."""
        return self._initial_encodings.get(name) == text

    def is_declared_unsaved(self, name: str) -> bool:
        """Whether the class lists `name` in `transient`, or computes it again as a `cached_property`."""
        cls: type = type(self._operator)
        return is_listed(cls, "transient", name) or self._operator._is_cached_property(name)

    def get_fingerprint(self) -> dict[str, object]:
        """Return a snapshot whose entry for an attribute changes whenever that attribute does."""
        return {
            name: codec.try_encode(value) or id(value)
            for name, value in self._read_state().items()
            if name not in _ENGINE_ATTRIBUTES
        }

    def _read_state(self) -> dict[str, Any]:
        self._operator._sync_attributes()
        return get_state(self._operator)

    def _get_exclusion_reason(self, name: str, value: Any) -> str | None:
        cls: type = type(self._operator)
        if is_listed(cls, "transient", name):
            return "its class lists it in `transient`"
        # A token that the constructor obtains is a credential, and one that a step sets is a handle.
        is_credential = is_credential_name(name) or (
            is_ambiguous_token_name(name) and not self._has_changed(name, value)
        )
        if is_credential and not is_listed(cls, "keep", name):
            return "its name denotes a credential; list it in the class's `keep` to save it"
        return None

    def _has_changed(self, name: str, value: Any) -> bool:
        initial_value = self._initial_values.get(name, MISSING)
        if type(initial_value) in _IMMUTABLE_TYPES:
            return type(value) is not type(initial_value) or value != initial_value
        text = self._initial_encodings.get(name)
        return codec.try_encode(value) != text or (text is None and value is not initial_value)
