"""The stored form of a task's notes. Later tries read the original values, and clients a masked copy."""

from typing import Any

from deferral.model import codec, encryption
from deferral.model.secrets import Secrets, mask_secrets

MAX_NOTES_SIZE = 64 * codec.KIB
# Maps to a masked copy of each note that contains a secret of its step. A reader cannot detect that secret,
# which may come from the step's environment or from an upstream result.
_MASKED_KEY = "$masked"


def add_notes(stored_notes: str | None, values: dict[str, Any], secrets: Secrets) -> str:
    """Return `stored_notes` updated with `values`, in stored form."""
    notes = _decode_notes(stored_notes)
    masked_notes = {name: value for name, value in notes.pop(_MASKED_KEY, {}).items() if name not in values}
    notes |= values
    codec.encode(notes, "the notes", MAX_NOTES_SIZE)  # the masked copies do not count towards the limit
    masked_by_pattern = mask_secrets(values)
    for name, value in mask_secrets(values, secrets).items():
        if value != masked_by_pattern.get(name):
            masked_notes[name] = value
    if masked_notes:
        notes[_MASKED_KEY] = masked_notes
    return encryption.encrypt(codec.encode(notes, "the notes"))


def load_notes(stored_notes: str | None) -> dict[str, Any]:
    return {name: value for name, value in _decode_notes(stored_notes).items() if name != _MASKED_KEY}


def load_notes_for_display(stored_notes: str | None) -> Any:
    """The caller must still mask secret names. Without the encryption key, the result is an `Unreadable`."""
    notes = encryption.load_for_display(stored_notes) or {}
    if isinstance(notes, dict):
        notes |= notes.pop(_MASKED_KEY, {})
    return notes


def _decode_notes(stored_notes: str | None) -> dict[str, Any]:
    return {} if stored_notes is None else dict(codec.decode(encryption.decrypt(stored_notes), lenient=True))
