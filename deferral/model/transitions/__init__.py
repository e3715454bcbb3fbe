"""State transitions: pure functions that change a locked `Task`.

The row lock serializes them, and the caller discards a report whose epoch is stale (`Task.is_held`). Each
docstring states how the remaining races are resolved.
"""
