"""Identifies the attribute names that denote credentials, which are not saved with a task.

The rule is narrower than the one for masking, because an unsaved value is lost, and `job_token` may be the
only handle on a running job.
"""

import functools
import re

# Each pattern matches the end of a name, so `password_file` and `token_count` match none.
_CREDENTIAL_NAME = re.compile(
    r"(?:^|_)(?:\w*pass(?:word|wd|phrase)s?|pwd|(?:db|user|admin)_?pass|secrets?|credentials?|authorization"
    r"|cookies?|(?:api|access|private|secret|encryption|signing|account)_?keys?"
    r"|(?:api|access|auth|oauth2?|bearer|refresh|session|security|secret|login|id|jwt|sas|csrf|bot"
    r"|github|gitlab|slack|vault)_?tokens?)\d*$|^_*tokens?$"
)
_TOKEN_NAME = re.compile(r"_token\d*$")
_HANDLE_TOKEN_NAME = re.compile(
    r"(?:^|_)(?:job|task|run|batch|query|operation|execution|request|client|idempotency|cancel|cancellation"
    r"|lock|lease|page|next|continuation|cursor|resume|sync|upload|export)_token\d*$"
)


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", name).lower()


@functools.lru_cache(4096)
def is_credential_name(name: str) -> bool:
    return _CREDENTIAL_NAME.search(_to_snake_case(name)) is not None


@functools.lru_cache(4096)
def is_ambiguous_token_name(name: str) -> bool:
    """Whether `name` could denote a credential or a handle, as `acme_token` could."""
    name = _to_snake_case(name)
    return _TOKEN_NAME.search(name) is not None and _HANDLE_TOKEN_NAME.search(name) is None
