"""`python -m deferral` is equivalent to the `deferral` command."""

from deferral.cli import main

main()
