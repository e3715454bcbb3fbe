"""Rebuilds an operator from the stored fields of its task, for a step or for `deferral check`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from deferral.authoring.attributes import AttributeSnapshot, AttributeTracker
from deferral.authoring.operator import BaseOperator
from deferral.authoring.registry import find_class
from deferral.model import codec, encryption
from deferral.model.policy import load_policy


class RebuiltOperator(NamedTuple):
    operator: BaseOperator
    attributes: AttributeTracker
    restore_errors: dict[str, str]  # by attribute name; these attributes are treated as unsaved


def rebuild_operator(
    stored_name: str,
    stored_arguments: str,
    stored_policy: str,
    snapshot: AttributeSnapshot | None,
    register_secrets: Callable[[dict[str, Any]], None] | None = None,
) -> RebuiltOperator:
    """Call the constructor, apply the policy and restore the attributes in `snapshot`.

    `register_secrets` receives the decoded arguments before the constructor can log or raise them.
    """
    encoded_arguments = encryption.decrypt(stored_arguments)
    arguments = codec.decode(encoded_arguments)
    if register_secrets is not None:
        register_secrets(arguments)
    operator = find_class(stored_name, BaseOperator)._rebuild_instance(arguments, encoded_arguments)
    operator._apply_policy(load_policy(stored_policy))
    attributes = AttributeTracker(operator, arguments)
    restore_errors = {} if snapshot is None else attributes.restore_snapshot(snapshot)
    return RebuiltOperator(operator, attributes, restore_errors)
