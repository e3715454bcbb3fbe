"""Fault injection against real services on PostgreSQL: `python -m tests.chaos`."""
