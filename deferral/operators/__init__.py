"""Built-in operators."""

from deferral.operators.shell import CommandFailed, ShellOperator

__all__ = ["CommandFailed", "ShellOperator"]
