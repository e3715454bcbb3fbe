"""The command functions, one module per group. Typer uses their docstrings as help text."""
