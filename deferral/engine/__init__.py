"""A client that runs its own scheduler and triggerer."""

from deferral.engine.engine import Engine

__all__ = ["Engine"]
