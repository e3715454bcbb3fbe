"""Testing operators against the real scheduler, triggerer and store, on a frozen clock."""

from deferral.testing.harness import Harness

__all__ = ["Harness"]
