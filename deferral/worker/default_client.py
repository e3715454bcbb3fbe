"""The client behind `context.client`."""

import functools
from typing import Any

import deferral


@functools.cache
def get_default_client() -> Any:
    """The service has set $DEFERRAL_DB. The first call imports SQLAlchemy, which most slots never need."""
    return deferral.Client()
