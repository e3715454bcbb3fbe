"""Live status: an API, a WebSocket per browser tab, and a dashboard. Requires the "web" extra."""

from typing import TYPE_CHECKING, Any

from deferral.store.subscriptions import WatchedTask
from deferral.web.channels import EVERYONE, SubscriptionPolicy
from deferral.web.principals import Principal

__all__ = ["EVERYONE", "Principal", "SubscriptionPolicy", "WatchedTask", "create_app"]

if TYPE_CHECKING:
    from deferral.web.app import create_app
else:

    def __getattr__(name: str) -> Any:
        """Import FastAPI lazily, so that a scheduler that only starts a web process does not load it."""
        if name != "create_app":
            raise AttributeError(f"module 'deferral.web' has no attribute {name!r}")
        from deferral.web.app import create_app

        return create_app
