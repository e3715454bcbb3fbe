"""The tokens in callback URLs. Each is signed with a random key that its task holds for one try."""

import hmac
import os
import re
import secrets
from typing import NamedTuple, Self

from deferral.model.errors import SetupError
from deferral.model.task import Task

BASE_URL_VARIABLE = "DEFERRAL_WEB_URL"
_HARNESS_BASE_URL = "https://deferral.test"
_TOKEN_PATTERN = re.compile(r"([0-9]{1,18})\.([0-9]{1,9})\.((?:[0-9a-f]{2}){1,800})\.([0-9a-f]{32})")


def get_base_url(*, is_required: bool) -> str:
    base_url = os.environ.get(BASE_URL_VARIABLE, "").strip().rstrip("/")
    if not base_url and not is_required:
        return _HARNESS_BASE_URL
    if not base_url.lower().startswith(("http://", "https://")):
        raise SetupError(
            f"create_callback_url() needs ${BASE_URL_VARIABLE} in the scheduler's environment: the address "
            "at which external jobs reach `deferral web`, such as https://jobs.example.com"
        )
    return base_url


def get_callback_key(task: Task) -> str:
    """The key is created on demand, and `tries.finish_try` discards it."""
    task.callback_key = task.callback_key or secrets.token_hex(32)
    return task.callback_key


class CallbackToken(NamedTuple):
    task_id: int
    wait_id: int
    signal_name: str
    signature: str

    @classmethod
    def create(cls, key: str, task_id: int, wait_id: int, signal_name: str) -> Self:
        digest = hmac.digest(key.encode(), f"{task_id} {wait_id} {signal_name}".encode(), "sha256")
        return cls(task_id, wait_id, signal_name, digest[:16].hex())

    def is_signed_by(self, key: str | None) -> bool:
        return key is not None and hmac.compare_digest(self.signature, self.create(key, *self[:3]).signature)

    def dumps(self) -> str:
        return f"{self.task_id}.{self.wait_id}.{self.signal_name.encode().hex()}.{self.signature}"

    @classmethod
    def loads(cls, text: str) -> Self | None:
        if (match := _TOKEN_PATTERN.fullmatch(text)) is None:
            return None
        return cls(int(match[1]), int(match[2]), bytes.fromhex(match[3]).decode(errors="replace"), match[4])
