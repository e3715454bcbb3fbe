"""Encryption at rest of stored values, when DEFERRAL_ENCRYPTION_KEY is set.

The variable contains Fernet keys, separated by commas. The first encrypts; any of them decrypts.
"""

import functools
import json
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from deferral.model import codec
from deferral.model.errors import SetupError, UnreadableValue

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

KEY_VARIABLE = "DEFERRAL_ENCRYPTION_KEY"
_ENCODED_KEY_VARIABLE = KEY_VARIABLE.encode()
_CIPHERTEXT_PREFIX = "!"  # no JSON text starts with it
# Begins a JSON object of stored values. A service can add to it without a key.
_COLLECTION_PREFIX = "&"


def get_cipher() -> MultiFernet | None:
    # `os.environ.get` raises and catches a KeyError for an unset variable, which costs ten times as much.
    keys = vars(os.environ)["_data"].get(_ENCODED_KEY_VARIABLE)
    return _build_cipher(os.fsdecode(keys)) if keys else None


@functools.lru_cache(8)
def _build_cipher(keys: str) -> MultiFernet:
    try:
        from cryptography.fernet import Fernet, MultiFernet
    except ImportError:
        raise SetupError(
            f'{KEY_VARIABLE} requires the cryptography package: install the "encryption" extra'
        ) from None
    try:
        return MultiFernet([Fernet(key) for key in keys.replace(",", " ").split()])
    except ValueError:
        raise SetupError(
            f"{KEY_VARIABLE} must contain Fernet keys, separated by commas; `deferral db new-key` prints one"
        ) from None


def encrypt(text: str) -> str:
    cipher = get_cipher()
    return text if cipher is None else _CIPHERTEXT_PREFIX + cipher.encrypt(text.encode()).decode()


def decrypt(text: str) -> str:
    if not text.startswith(_CIPHERTEXT_PREFIX):
        return text
    cipher = get_cipher()
    if cipher is None:
        raise UnreadableValue(f"the value is encrypted, and {KEY_VARIABLE} is not set in this process")
    from cryptography.fernet import InvalidToken

    try:
        return cipher.decrypt(text[1:]).decode()
    except InvalidToken:
        raise UnreadableValue(f"the value was encrypted with a key that is not in {KEY_VARIABLE}") from None


def is_encrypted(text: str | None) -> bool:
    return text is not None and text.startswith(_CIPHERTEXT_PREFIX)


def get_decryption_error(texts: Iterable[str | None]) -> str | None:
    """Return the error for the first of `texts` that this process cannot decrypt, or None."""
    try:
        for text in texts:
            if text is not None and text[:1] in (_CIPHERTEXT_PREFIX, _COLLECTION_PREFIX):
                _map_stored_values(text, decrypt)
    except UnreadableValue as error:
        return str(error)
    return None


def add_to_collection(collection: str | None, name: str, text: str | None) -> str:
    """Return the stored form of a dict, with the stored value `text` added under `name`."""
    return _COLLECTION_PREFIX + json.dumps(json.loads(collection[1:] if collection else "{}") | {name: text})


def _map_stored_values(text: str, convert: Callable[[str], str]) -> str:
    if not text.startswith(_COLLECTION_PREFIX):
        return convert(text)
    values = {name: value and convert(value) for name, value in json.loads(text[1:]).items()}
    return _COLLECTION_PREFIX + json.dumps(values)


def reencrypt(text: str) -> str:
    """Encrypt a stored value with the current key."""
    return _map_stored_values(text, lambda value: encrypt(decrypt(value)))


def dump_value(value: Any, description: str, max_size: int = codec.MAX_VALUE_SIZE) -> str | None:
    """Encode and encrypt `value`. None is stored as NULL."""
    return None if value is None else encrypt(codec.encode(value, description, max_size))


def load_value(text: str | None) -> Any:
    if text is not None and text.startswith(_COLLECTION_PREFIX):
        return {name: load_value(value) for name, value in json.loads(text[1:]).items()}
    return None if text is None else codec.decode(decrypt(text))


def load_for_display(text: str | None) -> Any:
    """Like `load_value`, but return an `Unreadable` for a value that cannot be decrypted or decoded."""
    try:
        return None if text is None else codec.decode(decrypt(text), lenient=True)
    except UnreadableValue as error:
        return codec.Unreadable(str(error))
