"""The resource limits of this process."""

import contextlib
import resource

_MAX_OPEN_FILES = 65_536


def raise_open_file_limit() -> None:
    """The usual soft limit is 1,024. A slot uses five descriptors, and a trigger or a WebSocket one."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    new_limit = _MAX_OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(hard_limit, _MAX_OPEN_FILES)
    if 0 <= soft_limit < new_limit:
        with contextlib.suppress(ValueError, OSError):  # macOS has a lower, unreported maximum
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
