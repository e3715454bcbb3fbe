"""Execution of user code, one step at a time per slot."""
