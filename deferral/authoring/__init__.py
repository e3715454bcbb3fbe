"""The base classes of operators, sensors and triggers, and the context that a step receives."""
